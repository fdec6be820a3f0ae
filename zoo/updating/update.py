"""From an earlier run and a changed dataset to a new run."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.models.build import build_model
from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.models.registry import joined
from kbzoo.src.zoo.models.sum import parts_of
from kbzoo.src.zoo.ranking.features.source import Observations
from kbzoo.src.zoo.ranking.featurizer import Featurizer
from kbzoo.src.zoo.ranking.pipeline import Pipeline
from kbzoo.src.zoo.ranking.reranker import Reranker
from kbzoo.src.zoo.reading.descriptions import encoded
from kbzoo.src.zoo.reading.matcher import for_relations
from kbzoo.src.zoo.run import (
    DATASET,
    RUNS,
    Run,
    RunLike,
    entity_types,
    held_out_and_false,
    open_run,
    write_pipeline,
    write_run,
)
from kbzoo.src.zoo.serving import export as serving
from kbzoo.src.zoo.settings import Sizes
from kbzoo.src.zoo.training import warm_start
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.newcomers import with_guesses
from kbzoo.src.zoo.training.rows import learn_rows
from kbzoo.src.zoo.updating.changes import Changes
from kbzoo.src.zoo.updating.rereading import reread

log = logging.getLogger("kbzoo")
DRIFT = 0.2  # A fit is advised once the changes since the last come to this share of its facts or documents.
_CARRIED = ("name", "history", "evidence", "completeness", "discovery")  # from the earlier run's record


def update(
    dataset: Dataset | str | Path = "dataset",
    *,
    start_from: RunLike = None,
    out: str | Path | None = None,
    export: bool = True,
) -> Run:
    """Make a run that knows the dataset's facts, entities and documents, without training again.

    Its `record["update"]` counts what was `added` and `removed`, and has `advice` if a fit would do better.

    Args:
        dataset: what `ingest` returned after your edits, or its folder.
        start_from: the run to go on from. The default is the newest of this dataset, or else the newest.
        out: the run's folder, by default the next beside those of the same name under `runs/`.
        export: whether to write a SavedModel under `saved_models/`.
    """
    started = time.monotonic()
    source = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
    earlier = open_run(start_from or _folder_of_runs(source))
    _check(earlier, source)
    with storage.staged(Path(out), "run") if out else storage.scratch(RUNS) as stage:
        copy = warm_start.copy_dataset(
            source, stage / DATASET, earlier, earlier.why_no_metrics == warm_start.ALL_FACTS
        )
        changes, data = Changes(earlier.dataset, copy), TrainingData.of(copy, earlier.words)
        observations = _observations(earlier, copy, data, changes)
        extractor = statements = None
        if earlier.extractor:
            extractor, statements = reread(earlier, data, changes)
            mentions = data.documents.mentions if extractor.reader else None
            observations = replace(observations, text=data.text, statements=statements, mentions=mentions)
        model, sizes = _model(earlier, data, changes, observations)
        pipeline = _pipeline(earlier, model, data, changes, observations)
        write_pipeline(stage, pipeline, extractor, statements, warm_start.kept_fold_ranks(earlier, copy))
        record = {key: earlier.record[key] for key in earlier.record.keys() & _CARRIED}
        record |= {"update": _report(earlier, changes), "seconds": time.monotonic() - started}
        target = [id for id in earlier.settings.target if id in copy.column("relations", "id")]
        write_run(stage, model, earlier.words, replace(earlier.settings, target=target), sizes, record)
        folder = out or storage.publish_next(stage, RUNS / earlier.name)
    run = Run(folder)
    # This spares loading and tracing them again.
    run.model, run.graph, run.pipeline = model, data.graph, pipeline
    if advice := run.record["update"]["advice"]:
        log.warning("A fit would do better: %s", advice)
    if export:
        log.info("Exported %s", serving.export(run))
    return run


def _folder_of_runs(dataset: Dataset) -> Path | None:
    """The folder under `runs/` that was last fitted on a dataset of this name."""
    name = dataset.folder.resolve().name
    folders = [folder for folder in RUNS.glob("*/") if folder.name.rpartition("-")[0] == name]
    return max(folders, key=lambda folder: folder.stat().st_mtime_ns, default=None)


def _check(earlier: Run, dataset: Dataset) -> None:
    if earlier.partial:
        raise KbzooError(f"{earlier.folder} is a partial run: finish it with `kbzoo fit --resume` first")
    if not dataset.column("relations", "id").is_in(earlier.relations["id"].implode()).any():
        raise KbzooError(
            f"{earlier.folder} knows none of the relations of {dataset.folder}. Name another run with --from, or fit"
        )
    if len(earlier.graph) and not dataset.summary["triples"]["train"]:
        raise KbzooError(
            f"{dataset.folder} has no training facts, and {earlier.folder} was fitted to rely on some"
        )


def _observations(earlier: Run, dataset: Dataset, data: TrainingData, changes: Changes) -> Observations:
    """All but what the documents state."""
    sources, rows = earlier.pipeline.featurizer.sources, changes.earlier_entities
    newcomers = (rows < 0) | (data.graph.degrees == 0)
    if "newcomers" in sources:
        newcomers |= sources["newcomers"].arrays["is_new"][rows]
    descriptions = matcher = None
    if "descriptions" in sources:
        texts, same = changes.descriptions
        arrays = dict(sources["descriptions"].arrays)
        descriptions = arrays.pop("vectors")[same]
        matcher = for_relations(arrays, earlier.graph.directed(changes.earlier_relations))
        if (same < 0).any():
            from kbzoo.src.zoo.reading.encoder import TextEncoder

            encoder = TextEncoder(earlier.settings.description_encoder)
            descriptions[same < 0] = encoded(texts.filter(same < 0), encoder)
    entities, types = dataset.table("entities"), entity_types(dataset, data.graph)
    return Observations(
        earlier.settings, entities, types, descriptions=descriptions, matcher=matcher, newcomers=newcomers
    )


def _model(
    earlier: Run, data: TrainingData, changes: Changes, observations: Observations
) -> tuple[KnowledgeModel, Sizes]:
    """The earlier weights, with new vectors for the entities and relations that need them."""
    settings, graph = earlier.settings, data.graph
    moved = changes.later_entities, changes.later_relations
    prepared = joined(
        part.prepare_update(graph, data.text_for(settings), settings, *moved)
        for part in parts_of(earlier.model.scorer)
    )
    sizes = data.sizes(settings, prepared.sizes)
    trained, model = build_model(settings, sizes), build_model(settings, sizes)
    trained.scorer.fill_tables(prepared.arrays)
    warm_start.transfer(earlier, trained, changes.after, earlier.words)
    stale = changes.stale_entities(graph, settings.text != "none")
    new_relations = changes.earlier_relations < 0
    if len(earlier.graph) and (stale.any() or new_relations.any()):
        learn_rows(trained, data, settings, stale, new_relations)
    model.set_weights(trained.get_weights())

    is_new = observations.newcomers
    assert is_new is not None
    # The guess is all that an entity without facts has, so it follows any change to its description.
    guessed = np.flatnonzero(is_new & (stale | ((graph.degrees == 0) & (changes.descriptions[1] < 0))))
    vectors = with_guesses(model.entities.all().numpy(), graph, is_new, observations.descriptions, guessed)
    model.entity_table.set_weights([vectors])
    return model, sizes


def _pipeline(
    earlier: Run, model: KnowledgeModel, data: TrainingData, changes: Changes, observations: Observations
) -> Pipeline:
    """The features of the new graph and text, under the earlier reranker and calibrator."""
    old, graph = earlier.pipeline, data.graph
    featurizer = Featurizer.fit(model, graph, observations, old.featurizer.mix, old.featurizer.sources)
    reranker = Reranker(old.reranker.feature_names, graph.relation_count, {})
    reranker.take_from(old.reranker, changes.earlier_relations)
    held_out, false = held_out_and_false(changes.after, graph)
    return replace(old, featurizer=featurizer, reranker=reranker, held_out=held_out, false=false)


def _report(earlier: Run, changes: Changes) -> dict[str, Any]:
    """The changes, their totals since the last fit, and the reason to fit again if there is one."""
    summary = changes.summary()
    sizes = {"facts": len(earlier.given), "documents": earlier.dataset.summary["documents"]}
    before: Mapping[str, Any] = earlier.record.get("update") or {"fitted": sizes, "changed": {}}
    changed = {
        name: before["changed"].get(name, 0) + max(summary[kind][name] for kind in summary)
        for name in ("facts", "documents")
    }
    changed["relations"] = before["changed"].get("relations", 0) + summary["added"]["relations"]
    reasons = [
        f"{changed[name]:,} {name} have changed since the fit, which had {count:,}"
        for name, count in before["fitted"].items()
        if changed[name] > DRIFT * count
    ]
    reads_nothing = earlier.statements is None and earlier.settings.text_evidence
    if reads_nothing and changed["documents"] and not before["fitted"]["documents"]:
        reasons = ["the fit had no documents, so the new ones are not read"]
    if changed["relations"]:
        reasons.append(f"{changed['relations']:,} of the relations are new, and are read less well")
    totals = {"fitted": before["fitted"], "changed": changed}
    return {"from": str(earlier.folder), **summary, **totals, "advice": "; ".join(reasons) or None}
