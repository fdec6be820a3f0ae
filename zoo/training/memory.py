"""What a fit will cost in memory."""

import dataclasses
import gc
from contextlib import suppress
from pathlib import Path

import psutil

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.registry import make_scorer
from kbzoo.src.zoo.models.sum import parts_of
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training.data import TrainingData

# Training holds the weights, Adagrad's sums, the best, the best before the fold, and a temporary.
COPIES, COPIES_WITH_EVIDENCE = 5, 2
EVIDENCE_BYTES = 150  # for each fact, while the paths are indexed
LARGE = {"entities": 300_000, "sentences": 100_000}
WORTH_COLLECTING = 500_000  # facts and entities
BASE = 0.6e9  # bytes for batches, compiled code and ranking


def is_large(dataset: Dataset) -> bool:
    """Whether the later stages of its fit need the memory that training has freed."""
    return any(dataset.summary.get(name, 0) > most for name, most in LARGE.items())


def check_memory(data: TrainingData, settings: Settings) -> None:
    """Refuse a model that cannot fit, with the largest dimension that would. Evidence is indexed after training."""
    scorer = make_scorer(dataclasses.replace(settings, dimension=2), {})
    paths = len(data.text.paths) if settings.text == "basic" else 0
    rows = data.graph.entity_count + (2 * data.graph.relation_count + paths) * scorer.relation_width / 2
    text_count = 0 if settings.text == "none" else len(data.text.graph)
    rows += sum(part.extra_rows(len(data.graph), text_count) for part in parts_of(scorer))
    batch = min(settings.batch_size, 2 * len(data.graph))
    per_dimension = 4 * (COPIES * rows + 4 * batch * (settings.answers + 2))
    fixed = BASE + 16 * batch * min(settings.negatives, data.graph.entity_count)
    stages = [(fixed, per_dimension)]
    if settings.evidence and settings.graph_evidence:
        stages.append((BASE + EVIDENCE_BYTES * len(data.graph), 4 * COPIES_WITH_EVIDENCE * rows))
    needed, free = max(base + each * settings.dimension for base, each in stages), _free_memory()
    if needed > free:
        limits = [int((free - base) / each) // 2 * 2 for base, each in stages]
        advice = "even the smallest would not fit"
        if min(limits) > 0:
            advice = f"dimension {min(limits)} would fit"
        elif limits[0] > 0:
            advice = f"dimension {min(limits[0], settings.dimension)} would fit with graph_evidence=false"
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


def make_room(graph: Graph) -> None:
    """Free what is no longer used. Traced functions keep their tables in cycles, which only a slow pass finds."""
    if len(graph) + graph.entity_count > WORTH_COLLECTING:
        gc.collect()
