"""Settings from a dataset's statistics. docs/models.md lists the rules."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.data import TrainingData
from kbzoo.src.zoo.facts import directed, question_keys
from kbzoo.src.zoo.models.cake import CAKE
from kbzoo.src.zoo.models.registry import scorer_classes
from kbzoo.src.zoo.models.scorer import DistanceScorer, Scorer
from kbzoo.src.zoo.models.transh import TransH
from kbzoo.src.zoo.settings import Settings

# Used only to choose the dimension: what a float of a batch's subject rows costs, and the time to aim at.
SECONDS_PER_FLOAT, USUAL_SECONDS = 3.5e-8, 100
MAX_TABLE = 1.3e8  # floats in the entity table
DIMENSIONS = (32, 64, 128, 192, 256, 384, 512, 768, 1024, 2048)


def choose_settings(data: TrainingData, overrides: Mapping[str, Any]) -> Settings:
    """The preset's values for this data, under the user's checked `overrides`."""
    has_text = len(data.text) > 0
    if overrides.get("text", "none") != "none" and not has_text:
        raise KbzooError(f"text {overrides['text']} needs textual relations, and this dataset has none")
    text = {
        "text": "conv" if has_text and _text_is_worth_training_on(data) else "none",
        "text_evidence": overrides.get("text") != "none",
    }
    asked = Settings(**{**text, **overrides})
    chosen = _tuned(data, asked) if asked.preset == "tuned" else _paper(data, asked)
    settings = dataclasses.replace(asked, **{**chosen, **overrides})
    classes = scorer_classes(settings.model)
    if settings.kappa is not None and classes != [CAKE]:
        raise KbzooError("kappa belongs to CAKE's loss: use it with the model cake")
    if settings.relation_weight and not _can_rank_relations(classes, settings):
        raise KbzooError("relation_weight needs reciprocal relations, and distmult, complex or transe")
    return settings


def _can_rank_relations(classes: list[type[Scorer]], settings: Settings) -> bool:
    return settings.reciprocal and len(classes) == 1 and classes[0].interchangeable


def _text_is_worth_training_on(data: TrainingData) -> bool:
    """It agrees with the facts, or knows entities that they do not."""
    return data.paths_tell or bool(np.mean(data.degrees[data.text[:, ::2]] == 0) > 0.05)


def _nearest(value: float, choices: tuple[int, ...]) -> int:
    return min(choices, key=lambda choice: abs(np.log(choice / value)))


def _tuned(data: TrainingData, asked: Settings) -> dict[str, Any]:
    facts, entities = len(data.train), int(np.count_nonzero(data.degrees))
    classes, sparse = scorer_classes(asked.model), facts < 5 * entities
    keys = question_keys(directed(data.train, data.relation_count), data.relation_count)
    sizes = np.unique(keys, return_counts=True)[1]
    answers = next(width for width in (4, 2, 1) if 2 * facts >= 0.58 * width * np.ceil(sizes / width).sum())
    rows = float(np.ceil(sizes / answers).sum())
    epochs = int(np.clip(6e6 / rows, 4, 30))

    affordable = (asked.time or USUAL_SECONDS) / (min(epochs, 20) * rows * SECONDS_PER_FLOAT * (1 + sparse))
    brief = bool(asked.time) and affordable < 128  # a few epochs, in which cheap steps count for most
    useful = data.entity_count * (1.1 if asked.time else 0.66)
    most = min(max(affordable, 128), max(useful, 64), MAX_TABLE / data.entity_count)
    on_gpu = bool(tf.config.get_visible_devices("GPU"))  # which only large products keep busy
    negatives = 1024 if data.entity_count > 2048 else 2048
    negatives = 8192 if on_gpu else (512 if brief else 2048) if sparse else negatives
    if any(cls.uses_pairs for cls in classes):  # a row for each pair, and a look-up for each negative
        most, negatives = min(most, MAX_TABLE / (facts + len(data.text)), 128), 256
    batch_size = _nearest(rows / 50, (64, 128, 256, 512, 1024, *(2048, 4096) * on_gpu))
    length = None if asked.time else epochs
    if any(map(_measures_distance, classes)) and classes != [CAKE] and not sparse:
        # With no penalty they overfit, so more time must not make them wider or their schedule longer.
        most, length = min(most, 256), min(max(5, round(700 * batch_size / rows)), epochs)
    return {
        "epochs": length,
        "dimension": max(size for size in DIMENSIONS if size <= max(most, DIMENSIONS[0])),
        "filters": 128,
        "word_dimension": 32,
        "batch_size": batch_size,
        "answers": answers,
        "negatives": negatives,
        "negative_power": 0.0 if sparse else 0.5,
        "self_negative": sparse or any(map(_measures_distance, classes)),
        "damping": 0.4 if sparse else 0.0,
        "mixed_precision": facts > 10_000 and _multiplies_bfloat16(),
        **_descent(classes, facts, entities),
        "relation_weight": _relation_weight(classes, asked, data.relation_count, sparse, brief),
    }


def _measures_distance(cls: type[Scorer]) -> bool:
    return issubclass(cls, DistanceScorer | TransH | CAKE)


def _descent(classes: list[type[Scorer]], facts: int, entities: int) -> dict[str, float]:
    """The penalty falls as entities have more facts each, and as the facts fill more of all pairs."""
    dense = np.clip(7e-5 * entities**2 / facts, 0.01, 0.05)
    n3 = round(float(np.exp(np.interp(facts / entities, [5, 15], np.log([0.1, dense])))), 3)
    rate = round(float(np.clip(6 * n3, 0.1, 0.3)), 2)
    if classes == [CAKE]:  # its stretch multiplies the score, and so divides the penalty's effect
        return {"n3": round(8 * n3, 3), "learning_rate": rate / 2}
    if any(map(_measures_distance, classes)):
        return {"n3": 0.0, "learning_rate": 0.1 if facts > 50_000 else 0.05}
    return {"n3": n3, "learning_rate": rate}


def _relation_weight(
    classes: list[type[Scorer]], asked: Settings, relations: int, sparse: bool, brief: bool
) -> float:
    if not _can_rank_relations(classes, asked) or relations > 1024:
        return 0.0
    if sparse or relations < 100:
        return 0.05
    return 0.0 if brief else 0.2 if _measures_distance(classes[0]) else 1.0


def _paper(data: TrainingData, asked: Settings) -> dict[str, Any]:
    cake = scorer_classes(asked.model) == [CAKE]
    return {
        "evidence": False,
        "epochs": None if asked.time else int(np.clip(3e6 / len(data.train), 4, 50)),
        "dimension": 128,
        "reciprocal": False,
        "scale": 0.05,
        "batch_size": _nearest(len(data.train) / 25, (64, 128, 256, 512, 1024)),
        "answers": 1,
        "negatives": 200,
        "negative_power": 0.0,
        "learning_rate": 0.1,
        "l2": 0.0 if cake else 0.1,
        "kappa": 0.02 if cake else None,
    }


def _multiplies_bfloat16() -> bool:
    """Whether the device has instructions for it. Elsewhere it is emulated, and slower than float32."""
    if gpus := tf.config.get_visible_devices("GPU"):
        return bool(
            tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0,)) >= (8,)
        )
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "avx512_bf16" in cpu.read_text()
