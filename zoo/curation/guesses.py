"""The embeddings' best new answers to open questions."""

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.asking.statements import numbered, oriented
from kbzoo.src.zoo.facts import GONE, IDS, KnownAnswers, leave_out
from kbzoo.src.zoo.ranking import chunks
from kbzoo.src.zoo.run import Run

WORK = 6e11  # multiplications that the questions may cost together
SELECTION = 256  # what it costs, in multiplications, to store a score and pick the best
ANSWERS = 300_000  # drawn over all questions


def affordable_questions(run: Run) -> int:
    return int(np.clip(WORK / (run.sizes.entities * (run.settings.dimension + SELECTION)), 256, 60_000))


def guesses(run: Run, questions: np.ndarray, excluded: np.ndarray, top: int) -> pl.DataFrame:
    """Facts outside `excluded`, each with its `share` of the softmax over its question's new answers."""
    if not len(questions):
        return numbered(excluded[:0]).with_columns(share=pl.lit(0.0))
    sizes, model = run.sizes, run.model
    known = KnownAnswers(excluded, sizes.relations)
    depth = min(ANSWERS // len(questions), max(top, 10), sizes.entities)

    @tf.function(input_signature=[IDS, IDS], autograph=False)
    def best(entity: tf.Tensor, relation: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        scores = leave_out(model.score(entity, relation), known.cells(entity, relation))
        scores, ids = tf.math.top_k(scores, depth)
        return ids, tf.nn.softmax(scores), scores > GONE

    parts = [best(*chunk.T) for chunk in chunks(questions.astype(np.int32), sizes.entities)]
    ids, shares, allowed = (np.concatenate(column).ravel() for column in zip(*parts, strict=True))
    found = numbered(np.column_stack([np.repeat(questions, depth, axis=0), ids]))
    facts = oriented(found.with_columns(share=shares.astype(np.float64)).filter(allowed), sizes.relations)
    return facts.group_by("subject", "relation", "object").agg(pl.max("share"))
