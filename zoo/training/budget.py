"""What a fit will cost in memory, and how its time is shared out."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl
import psutil

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.models.registry import make_scorer
from kbzoo.src.zoo.models.sum import parts_of
from kbzoo.src.zoo.ranking.examples import most_facts
from kbzoo.src.zoo.reading.descriptions import texts_of
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.folds import Fold

# The weights, Adagrad's sums, the copy that is validated, the best, the best before the fold, and two temporaries.
COPIES = 7
BASE = 0.6e9  # bytes for batches, compiled code and ranking


def check_memory(data: TrainingData, settings: Settings) -> None:
    """Refuse a model that cannot fit, with the largest dimension that would."""
    scorer = make_scorer(dataclasses.replace(settings, dimension=2), {})
    paths = len(data.text.paths) if settings.text == "basic" else 0
    rows = data.graph.entity_count + (2 * data.graph.relation_count + paths) * scorer.relation_width / 2
    text_count = 0 if settings.text == "none" else len(data.text.graph)
    rows += sum(part.extra_rows(len(data.graph), text_count) for part in parts_of(scorer))
    batch = min(settings.batch_size, 2 * len(data.graph))
    per_dimension = 4 * (COPIES * rows + 4 * batch * (settings.answers + 2))
    fixed = BASE + 16 * batch * min(settings.negatives, data.graph.entity_count)
    needed, free = fixed + per_dimension * settings.dimension, _free_memory()
    if needed > free:
        fitting = int((free - fixed) / per_dimension) // 2 * 2
        advice = f"dimension {fitting} would fit" if fitting > 0 else "even the smallest would not fit"
        raise KbzooError(
            f"dimension {settings.dimension} needs about {needed / 1e9:.1f} GB of memory "
            f"and {free / 1e9:.1f} GB is free: {advice}"
        )


def _free_memory() -> float:
    """The least that the machine, the container and `ulimit -v` allow."""
    process = psutil.Process()
    free = [psutil.virtual_memory().available]
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            free.append(int(Path(limit).read_text()) - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(cap - process.memory_info().vms)
    return float(min(free))


def seconds_to_describe(entities: pl.DataFrame) -> float:
    """An estimate, from two cores, for encoding the descriptions and finding the closest."""
    return float(texts_of(entities).str.len_chars().to_numpy().sum() * 4e-5 + len(entities) ** 2 * 5e-9)


def effort(settings: Settings) -> float:
    """The share of its usual work that the pipeline's fit gets. It is less in a budget of seconds."""
    return min(max((settings.time or 30) / 30, 0.2), 1)


def seconds_after_training(
    data: TrainingData, settings: Settings, folds: Sequence[Fold], test_count: int
) -> float:
    """An estimate, from two cores, for fitting the pipeline, evaluating and exporting."""
    entities = data.graph.entity_count
    ranking = entities * (settings.dimension * 3.5e-12 + 1e-9)
    hidden = sum(min(len(fold.hidden), most_facts(entities, effort(settings))) for fold in folds)
    queries = 2 * test_count + 3 * hidden
    if not settings.evidence:
        return 1.2 + effort(settings) + queries * ranking
    features = 3e-5 * min(len(data.graph), 2e6) + 2e-5 * min(len(data.text.graph), 2e6)
    features += 3e-6 * entities * settings.walks
    return 7 + features + queries * (ranking + entities * 2e-9 + 2.5e-4)
