"""How likely a question is to have an answer that the KB lacks, from counts of the given facts."""

import numpy as np
import polars as pl
import scipy.sparse

from kbzoo.src.zoo.facts import directed

SHRINK = 2.0  # questions' worth of weight that a relation's overall rate has
# The share of questions with several answers up to which a relation has one object, and one subject.
# The second is stricter, since in a small KB few objects recur whatever the relation.
SINGLE = (0.1, 0.03)
RARE = 0.02  # chances below this are not told apart
FAMILIAR = 0.05  # the share of a sort's entities with a relation, from which it suits them all
MAX_ENTITIES = 100_000  # whose unanswered questions are looked at
_CELLS = 2**22


class Gaps:
    """A question is an entity and a directed relation.

    With n answers, its chance of another is the share of the relation's questions that, having n, have more.
    With none, it is the share of entities of the same sort, those with the same relations, that have one.
    """

    def __init__(self, facts: np.ndarray, entity_count: int, relation_count: int) -> None:
        self.relation_count, self.width = relation_count, 2 * relation_count
        entity, relation, _ = directed(facts, relation_count).T
        ones = np.ones(len(entity), np.float32)
        self._answers = scipy.sparse.csr_array((ones, (entity, relation)), (entity_count, self.width))
        has = self._answers.sign()
        questions, several = has.sum(axis=0), (self._answers > 1).sum(axis=0)
        self.single: np.ndarray = (several + 1) / (questions + 2) <= np.repeat(SINGLE, relation_count)
        self._sorts = scipy.sparse.diags_array(1 / np.maximum(has.sum(axis=1), 1)) @ has
        self._goes_with = (scipy.sparse.diags_array(1 / (questions + 1)) @ (has.T @ has)).tocsr()
        self._goes_with.data[self._goes_with.data < RARE] = 0
        self._goes_with.eliminate_zeros()
        self._overall = 1 - (questions + 1) / (self._answers.sum(axis=0) + 2)
        self._doubt = 3 / (questions + 1)  # the rule of three, for a sort not yet seen in the slot
        self._stride = entity_count + 2
        self._counts = np.sort(self._key(self._answers.indices, self._answers.data))

    def _key(self, relation: np.ndarray, count: np.ndarray | int) -> np.ndarray:
        return relation.astype(np.int64) * self._stride + np.asarray(count, np.int64)

    def answers(self, entity: np.ndarray, relation: np.ndarray) -> np.ndarray:
        return self._answers[entity, relation] if len(entity) else np.zeros(0)

    def is_settled(self, entity: np.ndarray, relation: np.ndarray) -> np.ndarray:
        """Whether each question has its answer, in a relation that clearly has only one."""
        return self.single[relation] & (self.answers(entity, relation) > 0)

    def chance(self, entity: np.ndarray, relation: np.ndarray) -> np.ndarray:
        count = self.answers(entity, relation)
        starts = (np.searchsorted(self._counts, self._key(relation, n)) for n in (count, count + 1))
        end = np.searchsorted(self._counts, self._key(relation + 1, 0))
        as_many, more = (end - start for start in starts)
        chance = (more + SHRINK * self._overall[relation]) / (as_many + SHRINK)
        chance[count == 0] = self._usual(entity[count == 0], relation[count == 0])
        return np.where(self.single[relation] & (count > 0), 0, np.maximum(chance, RARE / 2))

    def suits(self, entity: np.ndarray, relation: np.ndarray) -> np.ndarray:
        """From 1 down to near 0 where the entity is of a sort that a well-attested relation never has."""
        suits = np.ones(len(entity))
        new = (self.answers(entity, relation) == 0) & (np.diff(self._answers.indptr)[entity] > 0)
        usual = self._usual(entity[new], relation[new])
        suits[new] = np.minimum(np.maximum(usual / FAMILIAR, self._doubt[relation[new]]), 1)
        return suits

    def _usual(self, entity: np.ndarray, relation: np.ndarray) -> np.ndarray:
        implied_by = self._goes_with.T.tocsr()
        parts = np.array_split(np.arange(len(entity)), len(entity) * self.width // _CELLS + 1)
        return np.concatenate([(self._sorts[entity[p]] * implied_by[relation[p]]).sum(axis=1) for p in parts])

    def open_questions(self, entities: np.ndarray, relations: np.ndarray, limit: int) -> np.ndarray:
        """`[limit, 2]` at most: the questions on `entities` and directed `relations` most worth asking."""
        rows, columns = self._answers[entities][:, relations].nonzero()
        entity, relation = entities[rows], relations[columns]
        found = pl.DataFrame(
            {"entity": entity, "relation": relation, "chance": self.chance(entity, relation)}
        )
        sample = np.random.default_rng(0).permutation(entities)[:MAX_ENTITIES]
        goes_with, parts = self._goes_with[:, relations], [found]
        for part in np.array_split(sample, len(sample) * len(relations) // _CELLS + 1):
            usual = (self._sorts[part] @ goes_with).tocoo()
            entity, relation = part[usual.row], relations[usual.col]
            new = (usual.data >= RARE) & (self.answers(entity, relation) == 0)
            parts.append(
                _best(pl.DataFrame([entity[new], relation[new], usual.data[new]], found.schema), limit)
            )
        return _best(pl.concat(parts), limit).select("entity", "relation").to_numpy().reshape(-1, 2)


def _best(questions: pl.DataFrame, limit: int) -> pl.DataFrame:
    """The likeliest questions, with a handicap on large relations so that small ones are asked too."""
    questions = questions.filter(pl.col("chance") >= RARE)
    place = pl.col("chance").rank("ordinal", descending=True).over("relation")
    return questions.sort(pl.col("chance") / (1 + 10 * place / limit), descending=True, maintain_order=True)[
        :limit
    ]
