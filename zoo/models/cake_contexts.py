"""CAKE's contexts: a topic model with one document per entity, of its relations and neighbours."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import tomotopy

from kbzoo.src.zoo.graph import Graph

MAX_DOCUMENT = 256  # facts; a hub's document is a sample
TOKEN_VISITS = 4e7  # how long Gibbs sampling runs, within the bounds on sweeps below
SMOOTHING = 0.1  # of θ, in place of the α that tomotopy learns, which can fall to 1e-5


class Contexts(NamedTuple):
    mixtures: np.ndarray  # θ: [entities, contexts], rows sum to 1
    entity_topics: np.ndarray  # φ: [entities, contexts]
    relation_topics: np.ndarray  # φ: [directed relations, contexts]; with the above, columns sum to 1


def fit_contexts(graph: Graph, count: int | str, seed: int) -> Contexts:
    """LDA with `count` contexts, or HDP, which picks the count."""
    entity_count, relation_count = graph.entity_count, graph.relation_count
    queries = graph.queries()
    queries = queries[np.random.default_rng(seed).permutation(len(queries))]
    queries = queries[np.argsort(queries[:, 0], kind="stable")]
    owners, starts = np.unique(queries[:, 0], return_index=True)  # tomotopy would skip empty documents
    words = np.stack([queries[:, 2], entity_count + queries[:, 1]], axis=1)
    hdp = count == "hdp"
    model = tomotopy.HDPModel(initial_k=16, seed=seed) if hdp else tomotopy.LDAModel(k=int(count), seed=seed)
    for document in np.split(words, starts[1:]):
        model.add_doc(list(map(str, document[:MAX_DOCUMENT].ravel().tolist())))
    model.train(0, workers=1)  # Results are reproducible only with one worker.
    sweeps = int(np.clip(TOKEN_VISITS / model.num_words, 10, 200))
    model.train(sweeps // 2 if hdp else sweeps, workers=1)

    topics = np.concatenate([document.topics for document in model.docs])
    live, topics = np.unique(topics, return_inverse=True)  # HDP counts dead topics too
    tokens = np.array(list(model.vocabs), np.int64)[np.concatenate([doc.words for doc in model.docs])]
    documents = np.repeat(owners, [len(document.words) for document in model.docs])

    def tally(rows: np.ndarray, height: int) -> np.ndarray:
        ones = np.ones(len(rows), np.float32)
        return scipy.sparse.coo_array((ones, (rows, topics)), (height, len(live))).toarray()

    mixtures = tally(documents, entity_count) + SMOOTHING
    weights = tally(tokens, entity_count + 2 * relation_count) + model.eta
    weights /= weights.sum(axis=0)
    mixtures /= mixtures.sum(axis=1, keepdims=True)
    return Contexts(mixtures, weights[:entity_count], weights[entity_count:])
