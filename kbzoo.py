"""Complete a knowledge base from facts and text. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the names of _MODULES, for editors and type checkers
    from ingest.build import ingest as ingest
    from ingest.catalog.download import download as download
    from ingest.catalog.ingested import as_tfds as as_tfds
    from ingest.dataset import Dataset as Dataset
    from ingest.dump import dump as dump
    from ingest.errors import KbzooError as KbzooError
    from ingest.text.phrase import phrase_to_path as phrase_to_path
    from zoo.asking.predict import known_answers as known_answers
    from zoo.asking.predict import predict as predict
    from zoo.asking.score import score as score
    from zoo.curation.contexts import contexts as contexts
    from zoo.curation.discover import discover as discover
    from zoo.curation.embeddings import embeddings as embeddings
    from zoo.curation.embeddings import neighbours as neighbours
    from zoo.curation.extract import extract as extract
    from zoo.curation.output import write_facts as write_facts
    from zoo.curation.paths import paths as paths
    from zoo.evaluation.evaluate import evaluate as evaluate
    from zoo.models.cake import CAKE as CAKE
    from zoo.models.complex import ComplEx as ComplEx
    from zoo.models.distmult import DistMult as DistMult
    from zoo.models.e import E as E
    from zoo.models.f import F as F
    from zoo.models.model import KnowledgeModel as KnowledgeModel
    from zoo.models.optimizer import RowAdagrad as RowAdagrad
    from zoo.models.path_encoders import ConvEncoder as ConvEncoder
    from zoo.models.registry import register as register
    from zoo.models.rotate import RotatE as RotatE
    from zoo.models.scorer import DistanceScorer as DistanceScorer
    from zoo.models.scorer import DotProductScorer as DotProductScorer
    from zoo.models.scorer import Scorer as Scorer
    from zoo.models.sum import Sum as Sum
    from zoo.models.table import Table as Table
    from zoo.models.transe import TransE as TransE
    from zoo.models.transh import TransH as TransH
    from zoo.report.page import report as report
    from zoo.run import Run as Run
    from zoo.run import open_run as open_run
    from zoo.serving.declined import Declined as Declined
    from zoo.serving.export import export as export
    from zoo.serving.server import Server as Server
    from zoo.serving.server import serve as serve
    from zoo.settings import Settings as Settings
    from zoo.training.fit import fit as fit
    from zoo.training.tune import tune as tune

_MODULES = {
    "ingest": "ingest.build",
    "download": "ingest.catalog.download",
    "as_tfds": "ingest.catalog.ingested",
    "Dataset": "ingest.dataset",
    "dump": "ingest.dump",
    "KbzooError": "ingest.errors",
    "phrase_to_path": "ingest.text.phrase",
    "known_answers": "zoo.asking.predict",
    "predict": "zoo.asking.predict",
    "score": "zoo.asking.score",
    "contexts": "zoo.curation.contexts",
    "discover": "zoo.curation.discover",
    "embeddings": "zoo.curation.embeddings",
    "neighbours": "zoo.curation.embeddings",
    "extract": "zoo.curation.extract",
    "write_facts": "zoo.curation.output",
    "paths": "zoo.curation.paths",
    "evaluate": "zoo.evaluation.evaluate",
    "CAKE": "zoo.models.cake",
    "ComplEx": "zoo.models.complex",
    "DistMult": "zoo.models.distmult",
    "E": "zoo.models.e",
    "F": "zoo.models.f",
    "KnowledgeModel": "zoo.models.model",
    "RowAdagrad": "zoo.models.optimizer",
    "ConvEncoder": "zoo.models.path_encoders",
    "register": "zoo.models.registry",
    "RotatE": "zoo.models.rotate",
    "DistanceScorer": "zoo.models.scorer",
    "DotProductScorer": "zoo.models.scorer",
    "Scorer": "zoo.models.scorer",
    "Sum": "zoo.models.sum",
    "Table": "zoo.models.table",
    "TransE": "zoo.models.transe",
    "TransH": "zoo.models.transh",
    "report": "zoo.report.page",
    "Run": "zoo.run",
    "open_run": "zoo.run",
    "Declined": "zoo.serving.declined",
    "export": "zoo.serving.export",
    "Server": "zoo.serving.server",
    "serve": "zoo.serving.server",
    "Settings": "zoo.settings",
    "fit": "zoo.training.fit",
    "tune": "zoo.training.tune",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'kbzoo' has no attribute {name!r}")
    if _MODULES[name].startswith("zoo.") and _MODULES[name] not in ("zoo.run", "zoo.settings"):
        import_module("zoo.quiet").import_tensorflow()
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
