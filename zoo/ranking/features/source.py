"""What a source of features must provide."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays
from kbzoo.src.zoo.extraction.text import Text
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.settings import Settings

ROUTE_STEPS = 5  # the most in a path that is given as a reason
# From a tensor of entities to their names.
type Namer = Callable[[tf.Tensor], tf.Tensor]
# A name for a `[B]` tensor, or several names for the columns of a `[B, k]` tensor.
Columns = dict[str | tuple[str, ...], tf.Tensor]


@dataclass(frozen=True)
class Observations:
    """What a source may learn from besides the graph. `text` and `statements` are None if text is unused.

    `entities` has the KB's, and `types` a type for each of those and then for each new entity.
    """

    settings: Settings
    entities: pl.DataFrame
    types: pl.Series
    text: Text | None = None
    statements: pl.DataFrame | None = None
    mentions: pl.DataFrame | None = None  # each one's `entity` and NER `type`, if there is a reader
    descriptions: np.ndarray | None = None  # the encoder's vector for each entity
    matcher: Arrays | None = None  # the weights of the network that matches those
    newcomers: np.ndarray | None = None  # which entities are, if the reranker learns about them
    resumes: bool = False  # whether the sources were last fitted to a fold of this graph
    effort: float = 1.0  # the share of its usual work that a source may do
    # A fit asks each source about several graphs. This keeps what they carry from one to the next.
    memo: dict[str, Any] = field(default_factory=dict)


class Suggestions(NamedTuple):
    """Answers that deserve a place on a query's shortlist, whatever the embeddings make of them."""

    cells: tf.Tensor  # [H, 2]: the query's position in the batch, and the answer
    strength: tf.Tensor  # [H]


class Reasons(NamedTuple):
    """`[H]` reasons, of which a fact's best comes before its others."""

    fact: tf.Tensor  # the position in the batch
    text: tf.Tensor
    # [H, 2 · ROUTE_STEPS + 1]: the text's entities, with the steps between them, and then empty strings.
    route: tf.Tensor
    strength: tf.Tensor
    steps: tf.Tensor


class FeatureSource:
    """Describes candidate facts by named columns. To add one, write a subclass and list it in `registry.py`.

    `fit` returns arrays, which a run stores, and the constructor turns them into look-ups. Opening a run calls
    the constructor, so all that is slow belongs in `fit`. `features` must use stock TensorFlow ops, since it is
    exported. It may be asked about entities beyond the graph's last.
    """

    # The reranker's starting weights for some columns, which decide while there are few facts to learn from.
    priors: ClassVar[Mapping[str, float]] = {}
    # Whether it knows as much about a name that only the text has as about an entity without facts.
    knows_new_entities: ClassVar[bool] = False
    # Whether its `hint` costs about as much as the embeddings' scores, and so must earn its place.
    has_costly_hint: ClassVar[bool] = False

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        self.graph = graph
        self.arrays = arrays

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays | None:
        """What the source needs to know about `graph`, or None if it has nothing to add."""
        return {}

    def features(self, facts: Facts) -> Columns:
        raise NotImplementedError

    def hint(self, entity: tf.Tensor, relation: tf.Tensor, ids: tf.Tensor | None) -> tf.Tensor | None:
        """Scores that help the embeddings to pick each query's shortlist, for its `[B, M]` `ids` or all entities."""
        return None

    def suggest(self, entity: tf.Tensor, relation: tf.Tensor) -> Suggestions | None:
        """The same for a few answers, which the source finds itself."""
        return None

    def least_probability(self, facts: Facts, completeness: float) -> tf.Tensor | None:
        """A floor under each fact's probability, for missing facts that are unlike the hidden ones."""
        return None

    def explain(self, facts: Facts, name: Namer, relations: tf.Tensor, count: int) -> Reasons | None:
        """Up to `count` reasons in words for each fact, in the names given. It is exported, like `features`."""
        return None


def floats(*columns: tf.Tensor) -> tf.Tensor:
    return tf.stack([tf.cast(column, tf.float32) for column in columns], axis=1)


def names_of(columns: Columns) -> Sequence[str]:
    return [name for names in columns for name in ([names] if isinstance(names, str) else names)]
