"""Complete a knowledge base from facts and text. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the names of _MODULES, for editors and type checkers
    from kbzoo.src.ingest.build import ingest as ingest
    from kbzoo.src.ingest.catalog.download import download as download
    from kbzoo.src.ingest.catalog.ingested import as_tfds as as_tfds
    from kbzoo.src.ingest.dataset import Dataset as Dataset
    from kbzoo.src.ingest.dump import dump as dump
    from kbzoo.src.ingest.errors import KbzooError as KbzooError
    from kbzoo.src.ingest.text.phrase import phrase_to_path as phrase_to_path
    from kbzoo.src.zoo.asking.predict import known_answers as known_answers
    from kbzoo.src.zoo.asking.predict import predict as predict
    from kbzoo.src.zoo.asking.score import score as score
    from kbzoo.src.zoo.curation.contexts import contexts as contexts
    from kbzoo.src.zoo.curation.discover import discover as discover
    from kbzoo.src.zoo.curation.embeddings import embeddings as embeddings
    from kbzoo.src.zoo.curation.embeddings import neighbours as neighbours
    from kbzoo.src.zoo.curation.extract import extract as extract
    from kbzoo.src.zoo.curation.output import write_facts as write_facts
    from kbzoo.src.zoo.curation.paths import paths as paths
    from kbzoo.src.zoo.evaluation.evaluate import evaluate as evaluate
    from kbzoo.src.zoo.models.cake import CAKE as CAKE
    from kbzoo.src.zoo.models.complex import ComplEx as ComplEx
    from kbzoo.src.zoo.models.distmult import DistMult as DistMult
    from kbzoo.src.zoo.models.e import E as E
    from kbzoo.src.zoo.models.f import F as F
    from kbzoo.src.zoo.models.model import KnowledgeModel as KnowledgeModel
    from kbzoo.src.zoo.models.optimizer import RowAdagrad as RowAdagrad
    from kbzoo.src.zoo.models.path_encoders import ConvEncoder as ConvEncoder
    from kbzoo.src.zoo.models.registry import register as register
    from kbzoo.src.zoo.models.rotate import RotatE as RotatE
    from kbzoo.src.zoo.models.scorer import DistanceScorer as DistanceScorer
    from kbzoo.src.zoo.models.scorer import DotProductScorer as DotProductScorer
    from kbzoo.src.zoo.models.scorer import Scorer as Scorer
    from kbzoo.src.zoo.models.sum import Sum as Sum
    from kbzoo.src.zoo.models.table import Table as Table
    from kbzoo.src.zoo.models.transe import TransE as TransE
    from kbzoo.src.zoo.models.transh import TransH as TransH
    from kbzoo.src.zoo.report.page import report as report
    from kbzoo.src.zoo.run import Run as Run
    from kbzoo.src.zoo.run import open_run as open_run
    from kbzoo.src.zoo.serving.declined import Declined as Declined
    from kbzoo.src.zoo.serving.export import export as export
    from kbzoo.src.zoo.serving.server import Server as Server
    from kbzoo.src.zoo.serving.server import serve as serve
    from kbzoo.src.zoo.settings import Settings as Settings
    from kbzoo.src.zoo.training.fit import fit as fit
    from kbzoo.src.zoo.training.tune import tune as tune

__version__ = "0.2.0"

_MODULES = {
    "ingest": "kbzoo.src.ingest.build",
    "download": "kbzoo.src.ingest.catalog.download",
    "as_tfds": "kbzoo.src.ingest.catalog.ingested",
    "Dataset": "kbzoo.src.ingest.dataset",
    "dump": "kbzoo.src.ingest.dump",
    "KbzooError": "kbzoo.src.ingest.errors",
    "phrase_to_path": "kbzoo.src.ingest.text.phrase",
    "known_answers": "kbzoo.src.zoo.asking.predict",
    "predict": "kbzoo.src.zoo.asking.predict",
    "score": "kbzoo.src.zoo.asking.score",
    "contexts": "kbzoo.src.zoo.curation.contexts",
    "discover": "kbzoo.src.zoo.curation.discover",
    "embeddings": "kbzoo.src.zoo.curation.embeddings",
    "neighbours": "kbzoo.src.zoo.curation.embeddings",
    "extract": "kbzoo.src.zoo.curation.extract",
    "write_facts": "kbzoo.src.zoo.curation.output",
    "paths": "kbzoo.src.zoo.curation.paths",
    "evaluate": "kbzoo.src.zoo.evaluation.evaluate",
    "CAKE": "kbzoo.src.zoo.models.cake",
    "ComplEx": "kbzoo.src.zoo.models.complex",
    "DistMult": "kbzoo.src.zoo.models.distmult",
    "E": "kbzoo.src.zoo.models.e",
    "F": "kbzoo.src.zoo.models.f",
    "KnowledgeModel": "kbzoo.src.zoo.models.model",
    "RowAdagrad": "kbzoo.src.zoo.models.optimizer",
    "ConvEncoder": "kbzoo.src.zoo.models.path_encoders",
    "register": "kbzoo.src.zoo.models.registry",
    "RotatE": "kbzoo.src.zoo.models.rotate",
    "DistanceScorer": "kbzoo.src.zoo.models.scorer",
    "DotProductScorer": "kbzoo.src.zoo.models.scorer",
    "Scorer": "kbzoo.src.zoo.models.scorer",
    "Sum": "kbzoo.src.zoo.models.sum",
    "Table": "kbzoo.src.zoo.models.table",
    "TransE": "kbzoo.src.zoo.models.transe",
    "TransH": "kbzoo.src.zoo.models.transh",
    "report": "kbzoo.src.zoo.report.page",
    "Run": "kbzoo.src.zoo.run",
    "open_run": "kbzoo.src.zoo.run",
    "Declined": "kbzoo.src.zoo.serving.declined",
    "export": "kbzoo.src.zoo.serving.export",
    "Server": "kbzoo.src.zoo.serving.server",
    "serve": "kbzoo.src.zoo.serving.server",
    "Settings": "kbzoo.src.zoo.settings",
    "fit": "kbzoo.src.zoo.training.fit",
    "tune": "kbzoo.src.zoo.training.tune",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'kbzoo' has no attribute {name!r}")
    if _MODULES[name].startswith("kbzoo.src.zoo.") and _MODULES[name] not in (
        "kbzoo.src.zoo.run",
        "kbzoo.src.zoo.settings",
    ):
        import_module("kbzoo.src.zoo.quiet").import_tensorflow()
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
