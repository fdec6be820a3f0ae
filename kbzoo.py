"""Complete a knowledge base from facts and text. Each name is imported when it is first used."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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


def _modules() -> dict[str, str]:
    """Each public name's module, read from the imports above so that they are listed once."""
    import ast
    import inspect
    import sys

    nodes = ast.walk(ast.parse(inspect.getsource(sys.modules[__name__])))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom) and node.module)
    return {alias.name: str(node.module) for node in imports for alias in node.names if alias.asname}


_MODULES = _modules()
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    from importlib import import_module

    if name not in _MODULES:
        raise AttributeError(f"module 'kbzoo' has no attribute {name!r}")
    if _MODULES[name].startswith("zoo.") and _MODULES[name] not in ("zoo.run", "zoo.settings"):
        import_module("zoo.quiet").import_tensorflow()
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
