"""Starting from an earlier run, on a dataset that has since changed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import SCHEMAS, SPLITS, VERSION, Dataset, write_tables
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.split import mirrors
from kbzoo.src.ingest.vocabulary import rows_in
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.ranking.pipeline import Pipeline
from kbzoo.src.zoo.run import Run
from kbzoo.src.zoo.settings import Settings

ALL_FACTS = "it was fitted on all facts"
SHAPING = (
    "model",
    "preset",
    "text",
    "dimension",
    "reciprocal",
    "word_dimension",
    "filters",
    "slope",
    "radius",
    "e_pace",
)


def inherited_settings(earlier: Run, overrides: dict[str, Any]) -> dict[str, Any]:
    shape = {name: getattr(earlier.settings, name) for name in SHAPING}
    for name in shape.keys() & overrides.keys():
        if shape[name] != overrides[name]:
            raise KbzooError(
                f"{earlier.folder} has {name} {shape[name]}, so a fit from it cannot have {overrides[name]}"
            )
    features = {name: getattr(earlier.settings, name) for name in ("text_evidence", "walks")}
    return {**shape, **features, **overrides}


def renumbered(triples: np.ndarray, source: Dataset, target: Dataset) -> np.ndarray:
    """Those of `source`'s `triples` whose names `target` has, in its numbering."""
    entities, relations = (
        rows_in(source.column(t, "id"), target.column(t, "id")) for t in ("entities", "relations")
    )
    moved = np.stack([entities[triples[:, 0]], relations[triples[:, 1]], entities[triples[:, 2]]], axis=1)
    return moved[(moved >= 0).all(axis=1)]


def copy_dataset(dataset: Dataset, folder: Path, earlier: Run | None, all_facts: bool) -> Dataset:
    """Copy `dataset` for a run. The held-out facts that `earlier` trained on, or all, move to the end of train.

    Their mirrors move with them.
    """
    into_train, reason = np.empty((0, 3), np.int32), ""
    if all_facts:
        into_train, reason = np.concatenate([dataset.triples("valid"), dataset.triples("test")]), ALL_FACTS
    elif earlier:
        into_train = renumbered(earlier.graph.facts, earlier.dataset, dataset)
        reason = "the run it started from had trained on them"
    if not reason and dataset.version == VERSION:
        return dataset.copy_to(folder)
    tables: dict[str, Any] = {name: dataset.scan(name) for name in SCHEMAS}
    held_out = {split: dataset.table(split) for split in ("valid", "test")}
    moving = Graph(into_train, dataset.summary["entities"], dataset.summary["relations"])
    seen = pl.concat(facts.filter(moving.contains(facts.to_numpy())) for facts in held_out.values())
    given_away = mirrors(seen).to_struct().implode()
    for split, facts in held_out.items():
        moves = pl.struct("subject", "object").is_in(given_away) | pl.Series(
            moving.contains(facts.to_numpy())
        )
        tables["train"] = pl.concat([tables["train"], facts.filter(moves).lazy()])
        tables[split] = facts.filter(~moves)
    counts = {split: tables[split].lazy().select(pl.len()).collect().item() for split in SPLITS}
    summary = {**dataset.summary, "triples": counts}
    if not (counts["valid"] and counts["test"]):
        summary["unsplit_reason"] = summary.get("unsplit_reason") or reason
    folder.mkdir()
    write_tables(folder, tables, summary)
    return Dataset(folder)


def kept_fold_ranks(earlier: Run, dataset: Dataset) -> pl.DataFrame:
    """The earlier run's `fold_ranks` of the facts that are still trained on."""
    facts = dataset.with_ids(dataset.table("train"))
    return earlier.fold_ranks.join(facts, facts.columns, "semi", maintain_order="left")


def may_inherit(earlier: Run, settings: Settings) -> bool:
    """Whether `earlier` has a fitted reranker, for the kinds of evidence that `settings` ask for."""
    kinds = ("evidence", "text_evidence", "graph_evidence", "walks", "encoder", "description_encoder")
    is_alike = all(getattr(earlier.settings, name) == getattr(settings, name) for name in kinds)
    return is_alike and earlier.pipeline.calibrator is not None


def inherited_pipeline(earlier: Run, unfitted: Pipeline, dataset: Dataset) -> Pipeline | None:
    """`unfitted` with the reranker and the calibrator of `earlier`, if that has fitted them on the same features."""
    old, reranker = earlier.pipeline, unfitted.reranker
    if old.reranker.feature_names != reranker.feature_names:
        return None
    reranker.take_from(old.reranker, rows_in(dataset.column("relations", "id"), earlier.relations["id"]))
    unfitted.featurizer.mix = old.featurizer.mix
    return replace(unfitted, calibrator=old.calibrator, reranks=old.reranks, depth=old.depth)


def transfer(earlier: Run, model: KnowledgeModel, dataset: Dataset, words: pl.Series) -> None:
    """Copy into `model` the weights that it shares with `earlier`, matching rows by name."""
    old = earlier.model
    entities = rows_in(earlier.entities["id"], dataset.column("entities", "id"))
    relations = rows_in(earlier.relations["id"], dataset.column("relations", "id"))
    if model.reciprocal:
        relations = np.append(relations, np.where(relations < 0, -1, relations + model.relation_count))
    model.entities.inherit(old.entities, entities)
    model.relations.inherit(old.relations, relations)
    model.scorer.inherit(old.scorer, entities)
    if old.encoder is not None and model.encoder is not None:
        if earlier.settings.text == "basic":
            rows = rows_in(earlier.dataset.column("paths", "path"), dataset.column("paths", "path"))
        else:
            rows = rows_in(earlier.words, words)
        model.encoder.words.inherit(old.encoder.words, np.append([0, 1], np.where(rows < 0, -1, rows + 2)))
        for source, target in zip(old.encoder.dense_weights, model.encoder.dense_weights, strict=True):
            target.assign(source)
