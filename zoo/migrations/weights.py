"""The embeddings of a run in format 1, where the tables of CAKE and F lay beside the scorer, not inside it."""

from pathlib import Path

import h5py
import keras

from kbzoo.src.zoo.models.cake import CAKE
from kbzoo.src.zoo.models.f import F
from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.models.sum import parts_of


def load_format_1(model: KnowledgeModel, file: Path) -> None:
    """Load a format 1 `model.weights.h5` into `model`."""
    parts = parts_of(model.scorer)
    # Keras numbered the tables in order: entities, relations, F's pairs if any, and then CAKE's three.
    first = 3 if any(isinstance(part, F) for part in parts) else 2
    moved: list[tuple[keras.layers.Layer, str]] = []
    key_sets = []
    for part in parts:
        if isinstance(part, F):
            moved += [(part.pairs, "layers/table_2")]
            key_sets.append(part.pair_keys)
        if isinstance(part, CAKE):
            moved += [
                (part.mixtures, f"layers/table_{first}"),
                (part.entity_topics, "entity_topics"),
                (part.relation_topics, f"layers/table_{first + 2}"),
            ]
    model.load_weights(file, objects_to_skip=[*key_sets, *(layer for layer, _ in moved)])
    with h5py.File(file) as stored:
        for layer, place in moved:
            layer.load_own_variables(stored[f"{place}/vars"])
        for key_set in key_sets:  # Its filter had another hash.
            key_set.fill(stored["layers/key_set/vars/0"][:-1])
