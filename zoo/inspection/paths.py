"""The paths that best signal each relation, and clusters of paths where the text is the only graph."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.sparse
from scipy.cluster import hierarchy

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.path_syntax import OBJECT, SUBJECT, tokenize
from kbzoo.src.zoo.extraction.text import Text
from kbzoo.src.zoo.inspection.embeddings import unit_length
from kbzoo.src.zoo.queries.names import Names
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.settings import check_top

SHRINK = 5.0  # pairs without the relation that every path is charged with, so that rare paths rank low
SIMILAR = 0.3  # Two clusters of paths merge at this mean similarity.
_COLUMNS = ("relation", "relation_name", "reading", "path", "backward", "pairs", "share")


def reading(path: str, backward: bool = False) -> str:
    """A path in words, with X for a fact's subject: "X born in Y". One without words keeps its arcs."""
    start, *between, end = tokenize(path)
    ends = dict(zip((SUBJECT, OBJECT), "YX" if backward else "XY", strict=True))
    words = [ends[start], *(between[1::2] or between), ends[end]]
    if between[0:3:2] == ["<-pobj>", "<-prep>"] and len(between) > 3:  # "X of capital" is "capital of X"
        words[:3] = words[2::-1]
    return " ".join(words)


def paths(run: RunLike = None, *, top: int = 5, relation: str | Sequence[str] = ()) -> pl.DataFrame:
    """Each relation's best paths: `path`, its `reading`, its `pairs`, and the `share` that have the relation.

    `backward` marks a path that runs from object to subject. In a run whose facts come from text, a relation
    is a cluster of paths named after the commonest, and `share` is the part of the cluster that a path makes.
    """
    check_top(top)
    run = open_run(run)
    if not run.dataset.summary["text_triples"]:
        raise KbzooError(f"{run.folder} has no paths: its dataset was built without documents")
    found = _clusters(run) if run.dataset.summary["facts_from_text"] else _signals(run)
    if relation:
        rows = Names(run.relations, "relation").all_rows(relation)
        found = found.filter(pl.col("row").is_in(rows).any().over("relation"))
    found = found.group_by("relation", maintain_order=True).head(top)
    readings = [reading(*row) for row in found.select("path", "backward").rows()]
    return found.with_columns(reading=pl.Series(readings, dtype=pl.String)).select(_COLUMNS)


def _signals(run: Run) -> pl.DataFrame:
    text = Text.of(run.dataset)
    found = text.counts(run.given)
    found = found.with_columns(
        row=pl.col("relation") % run.sizes.relations,
        backward=run.given.is_inverse(pl.col("relation")),
        pairs=text.pairs[found["path"]],
        path=text.paths.gather(found["path"]),
    )
    merit = pl.col("facts") / (pl.col("pairs") + SHRINK)
    found = found.sort(-pl.col("facts").cast(pl.Int64).sum().over("row"), "row", -merit, "path", "backward")
    named = run.relations[found["row"]].select(relation="id", relation_name="name")
    return found.with_columns(*named, share=pl.col("facts") / pl.col("pairs"))


def _clusters(run: Run) -> pl.DataFrame:
    ids = run.relations["id"]
    clusters = np.zeros(1, np.int32)
    if len(ids) > 1:
        distances = np.maximum(1 - _similarity(run), 0)[np.triu_indices(len(ids), 1)]
        clusters = hierarchy.fcluster(hierarchy.linkage(distances, "average"), 1 - SIMILAR, "distance")
    pairs = np.bincount(run.given.facts[:, 1], minlength=len(ids))
    found = pl.DataFrame({"path": ids, "cluster": clusters, "pairs": pairs}).with_row_index("row")
    total = pl.col("pairs").sum().over("cluster")
    found = found.sort(-total, "cluster", -pl.col("pairs"), "path")
    found = found.with_columns(
        relation=pl.first("path").over("cluster"), share=pl.col("pairs") / total, backward=False
    )
    return found.with_columns(relation_name=pl.Series([reading(path) for path in found["relation"]]))


def _similarity(run: Run) -> np.ndarray:
    """How alike each two paths are: the mean of the cosines of their vectors, entity pairs and words."""
    count = run.sizes.relations
    subject, relation, object = run.given.facts.T
    vectors = unit_length(np.asarray(run.model.relations.all())[:count])
    readings = enumerate(map(reading, run.relations["id"]))
    rows, words = zip(*((row, word) for row, text in readings for word in set(text.split())), strict=True)
    pairs = subject.astype(np.int64) * run.sizes.entities + object
    by_vectors = (vectors @ vectors.T).clip(0)
    return (by_vectors + _cosines(relation, pairs, count) + _cosines(rows, words, count)) / 3


def _cosines(rows: Sequence[int], features: Sequence[object], count: int) -> np.ndarray:
    """The cosines between `count` rows, where `rows[i]` has `features[i]` and rarer features weigh more."""
    _, columns, holders = np.unique(np.asarray(features), return_inverse=True, return_counts=True)
    weights = np.log(count / holders)[columns]
    matrix = scipy.sparse.csr_array((weights, (np.asarray(rows), columns)), (count, len(holders)))
    products = (matrix @ matrix.T).toarray()
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-30))
    return products / lengths[:, None] / lengths
