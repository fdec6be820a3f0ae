"""Settings from a dataset's statistics. docs/models.md gives the reason for each rule."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from ingest.errors import KbzooError
from zoo.data import TrainingData
from zoo.facts import directed, question_keys
from zoo.models.cake import CAKE
from zoo.models.registry import scorer_classes
from zoo.models.scorer import DotProductScorer
from zoo.settings import Settings

SECONDS_PER_FLOAT = 3.5e-8  # of a batch's subject rows, on two cores; it only chooses the dimension
MAX_TABLE = 1.3e8  # floats in the entity table


def choose_settings(data: TrainingData, overrides: Mapping[str, Any]) -> Settings:
    """The preset's values for this data, under the user's checked `overrides`."""
    has_text = len(data.text) > 0
    if overrides.get("text", "none") != "none" and not has_text:
        raise KbzooError(f"text {overrides['text']} needs textual relations, and this dataset has none")
    text = {"text": "conv" if has_text else "none", "text_evidence": overrides.get("text") != "none"}
    asked = Settings(**{**text, **overrides})
    chosen = _tuned(data, asked) if asked.preset == "tuned" else _paper(data, asked)
    if asked.time:
        chosen["epochs"] = None
    settings = dataclasses.replace(asked, **{**chosen, **overrides})
    classes = scorer_classes(settings.model)
    if settings.kappa is not None and classes != [CAKE]:
        raise KbzooError("kappa belongs to CAKE's loss: use it with the model cake")
    if settings.relation_weight and not (
        settings.reciprocal and len(classes) == 1 and classes[0].interchangeable
    ):
        raise KbzooError("relation_weight needs reciprocal relations, and distmult, complex or transe")
    return settings


def _nearest(value: float, choices: tuple[int, ...]) -> int:
    return min(choices, key=lambda choice: abs(np.log(choice / value)))


def _tuned(data: TrainingData, asked: Settings) -> dict[str, Any]:
    facts, classes = len(data.train), scorer_classes(asked.model)
    sizes = np.unique(
        question_keys(directed(data.train, data.relation_count), data.relation_count), return_counts=True
    )[1]
    answers = next(width for width in (4, 2, 1) if 2 * facts >= 0.58 * width * np.ceil(sizes / width).sum())
    rows = float(np.ceil(sizes / answers).sum())
    batch_size = _nearest(rows / 50, (64, 128, 256, 512, 1024))
    epochs = int(np.clip(6e6 / rows, 4, 50))
    sparse = facts < 5 * np.count_nonzero(data.degrees)
    multiplies = all(issubclass(cls, DotProductScorer) for cls in classes)

    most = min(MAX_TABLE / data.entity_count, max(data.entity_count / 2, 64), 1024 if asked.time else 512)
    if asked.time:
        most = min(most, max(asked.time / (min(epochs, 20) * rows * SECONDS_PER_FLOAT), 128))
    if any(cls.uses_pairs for cls in classes):
        most = min(most, MAX_TABLE / (facts + len(data.text)), 128)
    dimension = max((size for size in (64, 128, 192, 256, 384, 512, 768, 1024) if size <= most), default=32)

    asks_relations = len(classes) == 1 and classes[0].interchangeable and asked.reciprocal
    return {
        "epochs": epochs,
        "dimension": dimension,
        "filters": 128,
        "word_dimension": 32,
        "batch_size": batch_size,
        "answers": answers,
        "negative_power": 0.0 if sparse else 0.5,
        "learning_rate": 0.3 if multiplies and facts > 50_000 else 0.1,
        "n3": (0.1 if sparse else 0.05 if facts > 50_000 else 0.01) if multiplies else 0.0,
        "relation_weight": (1.0 if data.relation_count > 100 else 0.1)
        * (asks_relations and data.relation_count <= 1024),
        "mixed_precision": facts > 10_000 and _multiplies_bfloat16(),
    }


def _paper(data: TrainingData, asked: Settings) -> dict[str, Any]:
    cake = scorer_classes(asked.model) == [CAKE]
    return {
        "evidence": False,
        "epochs": int(np.clip(3e6 / len(data.train), 4, 50)),
        "dimension": 128,
        "reciprocal": False,
        "scale": 0.05,
        "batch_size": _nearest(len(data.train) / 25, (64, 128, 256, 512, 1024)),
        "answers": 1,
        "negatives": 200,
        "negative_power": 0.0,
        "learning_rate": 0.1,
        "l2": 0.0 if cake else 0.1,
        "kappa": 0.1 if cake else None,
    }


def _multiplies_bfloat16() -> bool:
    """Whether the device has instructions for it. Elsewhere it is emulated, and slower than float32."""
    if gpus := tf.config.get_visible_devices("GPU"):
        return bool(
            tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0,)) >= (8,)
        )
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "avx512_bf16" in cpu.read_text()
