"""Settings from a dataset's statistics. docs/models.md lists the rules."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.registry import scorer_classes
from kbzoo.src.zoo.models.scorer import Scorer, Statistics
from kbzoo.src.zoo.queries.names import Names
from kbzoo.src.zoo.reading.checkpoint import default_encoder
from kbzoo.src.zoo.settings import MAX_TABLE, Settings
from kbzoo.src.zoo.training import budget
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.folds import JOINS_LATE
from kbzoo.src.zoo.training.pace import Pace

# Used only to choose the dimension: what a float of a batch's subject rows costs, and the time to aim at.
SECONDS_PER_FLOAT, USUAL_SECONDS = 3.5e-8, 80
DIMENSIONS = (32, 64, 128, 192, 256, 384, 512, 768, 1024, 2048)
# By default, a KB of more facts than this is read with an encoder only if this share of them have a path.
LARGE, COVERED = 30_000, 1 / 3
# By default, descriptions are encoded if this share of the entities have one, and that takes under half of `--time`,
# or of this many seconds.
DESCRIBED, DESCRIBING = 0.2, 600
MAX_WALKS = 2_000_000  # of all entities together
ENOUGH_FOR_RULES = 1000  # facts
ENOUGH_VALID = 1000  # facts, for the reranker to learn from


def choose_settings(data: TrainingData, overrides: Mapping[str, Any], pace: Pace = Pace()) -> Settings:
    """The preset's values for this data, under the user's checked `overrides`."""
    if not len(data.graph):
        untrained = Settings(dimension=2, seed=overrides.get("seed", 0), time=overrides.get("time"))
        return dataclasses.replace(untrained, encoder=_encoder(data, untrained, overrides.get("encoder")))
    has_text = len(data.text.graph) > 0
    if overrides.get("text", "none") != "none" and not has_text:
        raise KbzooError(f"text {overrides['text']} needs textual relations, and this dataset has none")
    text = {
        "text": "conv" if has_text and _text_is_worth_training_on(data) else "none",
        "text_evidence": overrides.get("text") != "none",
    }
    asked = Settings(**{**text, **overrides})
    classes = scorer_classes(asked.model)
    answers, statistics = _statistics(data, alone=len(classes) == 1)
    chosen = (
        _tuned(data, asked, answers, statistics, pace) if asked.preset == "tuned" else _paper(data, asked)
    )
    preset = dataclasses.replace(asked, **chosen)
    for cls in classes:
        preset = dataclasses.replace(preset, **cls.defaults(preset, statistics))
    # The dimension so far is the most that the preset and the model allow.
    dimension = max(size for size in DIMENSIONS if size <= max(preset.dimension, DIMENSIONS[0]))
    settings = dataclasses.replace(preset, **{"dimension": dimension, **overrides})
    settings = dataclasses.replace(settings, encoder=_encoder(data, settings, overrides.get("encoder")))
    settings = dataclasses.replace(
        settings,
        description_encoder=_description_encoder(data, settings, overrides, pace),
        target=_target(data, settings.target),
    )
    if settings.kappa is not None and not (statistics.alone and "kappa" in classes[0].loss_settings):
        raise KbzooError(f"the loss of the model {settings.model} has no kappa")
    if settings.relation_weight and not _can_rank_relations(classes, settings):
        raise KbzooError("relation_weight needs reciprocal relations, and distmult, complex or transe")
    return settings


def _encoder(data: TrainingData, settings: Settings, asked: str | None) -> str:
    """The one that was asked for, or else the default one, unless a large graph says much more than its text."""
    if not (data.has_documents and settings.evidence and settings.text_evidence):
        if asked not in (None, "none"):
            raise KbzooError("an encoder needs documents that mention entities, and a fit with text evidence")
        return "none"
    if asked is None and len(data.graph) > LARGE and data.text.graph.links(data.graph.facts).mean() < COVERED:
        return "none"
    return asked or default_encoder(data.documents.sentences["text"])


def _description_encoder(
    data: TrainingData, settings: Settings, overrides: Mapping[str, Any], pace: Pace
) -> str:
    """The one that was asked for, or else the reader's, if enough entities have descriptions and there is time."""
    asked = overrides.get("description_encoder")
    if not (data.dataset and settings.evidence and settings.text_evidence):
        if asked not in (None, "none"):
            raise KbzooError("a description_encoder needs a fit with text evidence")
        return "none"
    entities = data.dataset.table("entities")
    descriptions = entities["description"].filter(entities["description"] != "")
    seconds = budget.seconds_to_describe(entities, pace)
    is_worth_it = (
        len(descriptions) >= DESCRIBED * len(entities) and seconds < (settings.time or DESCRIBING) / 2
    )
    if asked or not is_worth_it:
        return str(asked or "none")
    return str(overrides.get("encoder") or default_encoder(descriptions))


def _target(data: TrainingData, asked: Sequence[str]) -> list[str]:
    """The ids of the relations that `asked` names."""
    if not (asked and data.dataset):
        return []
    relations = data.dataset.table("relations")
    return relations["id"].gather(sorted(set(Names(relations, "relation").all_rows(asked)))).to_list()


def _can_rank_relations(classes: list[type[Scorer]], settings: Settings) -> bool:
    return settings.reciprocal and any(cls.interchangeable for cls in classes)


def _text_is_worth_training_on(data: TrainingData) -> bool:
    """It agrees with the facts, or knows entities that they do not."""
    return data.text.graph.agrees_with(data.graph.facts) or bool(
        np.mean(data.graph.degrees[data.text.graph.facts[:, ::2]] == 0) > 0.05
    )


def _is_crowded(graph: Graph) -> bool:
    """Whether there are over a fifth as many facts as pairs. Such a graph needs long vectors and many steps."""
    return len(graph) > max(0.2 * np.count_nonzero(graph.degrees) ** 2, 2000)


def _nearest(value: float, choices: tuple[int, ...]) -> int:
    return min(choices, key=lambda choice: abs(np.log(choice / value)))


def _statistics(data: TrainingData, alone: bool) -> tuple[int, Statistics]:
    """How many answers of one query share a training row, and the figures that follow from that.

    More answers in a row are faster, as long as the rows stay 58% full.
    """
    facts = len(data.graph)
    sizes = data.graph.answer_counts()["count"].to_numpy()
    answers = next(width for width in (4, 2, 1) if 2 * facts >= 0.58 * width * np.ceil(sizes / width).sum())
    rows = float(np.ceil(sizes / answers).sum())
    epochs = int(np.clip(6e6 / rows, 4, 100 if _is_crowded(data.graph) else 30))
    return answers, Statistics(facts, len(data.text.graph), rows, epochs, data.graph.is_sparse, alone)


def _tuned(
    data: TrainingData, asked: Settings, answers: int, statistics: Statistics, pace: Pace
) -> dict[str, Any]:
    facts, _, rows, epochs, sparse, _ = statistics
    seconds = asked.time / pace.of_mixture(0.3) if asked.time else USUAL_SECONDS
    affordable = seconds / (min(epochs, 20) * rows * SECONDS_PER_FLOAT * (1 + sparse))
    least = (
        min(seconds / (2 * rows * SECONDS_PER_FLOAT), 128) if asked.time else 128
    )  # enough time for two epochs
    brief = bool(asked.time) and affordable < 128  # a few epochs, in which cheap steps count for most
    useful = data.graph.entity_count * (1.1 if asked.time else 0.5)
    if crowded := _is_crowded(data.graph):
        useful = max(useful, 512)
    if sparse:  # An entity with one or two facts has no use for a long vector.
        useful = min(useful, max(facts / 100, 128))
    on_gpu = bool(tf.config.get_visible_devices("GPU"))  # which only large products keep busy
    negatives = 1024 if data.graph.entity_count > 2048 else 2048
    negatives = 8192 if on_gpu else (512 if brief else 2048) if sparse else negatives
    n3 = 0.02 if crowded else _n3(facts, int(np.count_nonzero(data.graph.degrees)))
    return {
        "epochs": None if asked.time else epochs,
        **({} if _affords_evidence(data, asked, pace) else {"graph_evidence": False, "text_evidence": False}),
        "dimension": int(min(max(affordable, least), max(useful, 64), MAX_TABLE / data.graph.entity_count)),
        # On such a graph, a fold's briefly trained embeddings are least like the final ones.
        "learn_from_valid": not sparse and facts <= JOINS_LATE and len(data.valid) >= ENOUGH_VALID,
        "walks": _walks(data.graph),
        "filters": 128,
        "word_dimension": 32,
        "batch_size": _nearest(rows / 50, (64, 128, 256, 512, 1024, *(2048, 4096) * on_gpu)),
        "answers": answers,
        "negatives": negatives,
        "negative_power": 0.0 if sparse else 0.5,
        "self_negative": sparse,
        "damping": 0.4 if sparse else 0.0,
        "mixed_precision": facts > 10_000 and _multiplies_bfloat16(),
        "n3": n3,
        "learning_rate": round(float(np.clip(6 * n3, 0.1, 0.3)), 2),
        "relation_weight": _relation_weight(asked, data.graph.relation_count, sparse, brief),
    }


def _affords_evidence(data: TrainingData, asked: Settings, pace: Pace) -> bool:
    """A large graph does without paths and text, if indexing them would take half of `time`."""
    is_timed = (
        asked.time and len(data.graph) > JOINS_LATE and asked.encoder == asked.description_encoder == "none"
    )
    return not is_timed or budget.seconds_to_index(data, asked, pace) < (asked.time or 0) / 2


def _walks(graph: Graph) -> int:
    """As many for each entity as memory affords, unless those are too few to reach far."""
    affordable = min(MAX_WALKS // graph.entity_count, 64)
    return affordable if graph.is_sparse and affordable >= 16 and len(graph) >= ENOUGH_FOR_RULES else 0


def _n3(facts: int, entities: int) -> float:
    """The penalty falls as entities have more facts each, and as the facts fill more of all pairs."""
    dense = np.clip(7e-5 * entities**2 / facts, 0.01, 0.05)
    return round(float(np.exp(np.interp(facts / entities, [5, 15], np.log([0.1, dense])))), 3)


def _relation_weight(asked: Settings, relations: int, sparse: bool, brief: bool) -> float:
    if not _can_rank_relations(scorer_classes(asked.model), asked) or relations > 1024:
        return 0.0
    if sparse or relations < 100:
        return 0.05
    return 0.0 if brief else 1.0


def _paper(data: TrainingData, asked: Settings) -> dict[str, Any]:
    return {
        "evidence": False,
        "epochs": None if asked.time else int(np.clip(3e6 / len(data.graph), 4, 50)),
        "dimension": 128,
        "reciprocal": False,
        "scale": 0.05,
        "batch_size": _nearest(len(data.graph) / 25, (64, 128, 256, 512, 1024)),
        "answers": 1,
        "negatives": 200,
        "negative_power": 0.0,
        "learning_rate": 0.1,
        "l2": 0.1,
    }


def _multiplies_bfloat16() -> bool:
    """Whether the device has instructions for it. Elsewhere it is emulated, and slower than float32."""
    if gpus := tf.config.get_visible_devices("GPU"):
        return bool(
            tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0,)) >= (8,)
        )
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "avx512_bf16" in cpu.read_text()
