"""Parsing sentences with spaCy, through the cache."""

import importlib.util
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from kbzoo.src.ingest.cache import Cache
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.text.pipeline import Pipeline
from kbzoo.src.ingest.text.records import Parse

if TYPE_CHECKING:
    from spacy.language import Language

_BATCH_SENTENCES = 32
_TAGGERS = ("tagger", "morphologizer", "attribute_ruler", "lemmatizer", "trainable_lemmatizer", "senter")
_UNUSED = ("textcat", "textcat_multilabel", "spancat", "entity_linker")
_RECOGNISERS = ("ner", "entity_ruler")
_BLIND_TO_TAGS = ("tok2vec", "transformer", "curated_transformer", "sentencizer", "parser", "ner")
# A pipeline cannot serve two threads, and a Dask worker has several.
_lock = threading.Lock()


def parse_cached(texts: Iterable[str], pipeline: Pipeline, *, ner: bool) -> tuple[dict[str, Parse], int]:
    """The parse of each text, and how many of them were not in the cache."""
    distinct = dict.fromkeys(text.encode() for text in texts)
    store = Cache("parses", pipeline.fingerprint + "-ner" * ner)
    stored = store.get(distinct)
    parses = {text.decode(): Parse.from_bytes(blob) for text, blob in stored.items()}
    if missing := [text.decode() for text in distinct if text not in stored]:
        fresh = dict(zip(missing, parse(missing, pipeline, ner=ner), strict=True))
        store.put({text.encode(): tree.to_bytes() for text, tree in fresh.items()})
        parses |= fresh
    return parses, len(missing)


def parse(texts: Sequence[str], pipeline: Pipeline, *, ner: bool = False) -> list[Parse]:
    """The tree of each text, taken as one sentence."""
    with _lock:
        nlp = _load(pipeline, ner)
        # One thread, as in the pool, so that sums are taken in the same order everywhere.
        with threadpool_limits(1), nlp.memory_zone():
            docs = [nlp.make_doc(text) for text in texts]
            for doc in docs:
                opens = np.full(len(doc), -1)
                opens[0] = 1
                doc.from_array(["SENT_START"], opens.astype(np.uint64))  # type: ignore[arg-type]
            return [Parse.of(doc) for doc in nlp.pipe(docs, batch_size=_BATCH_SENTENCES)]


def _needless(config: dict[str, Any], ner: bool) -> list[str]:
    """The components that cannot affect the result. A ruler may match on tags, and a parser train on them."""
    factories = {name: component.get("factory") for name, component in config["components"].items()}
    unused: tuple[str, ...] = _UNUSED if ner else (*_UNUSED, *_RECOGNISERS)
    annotating = map(factories.get, config.get("training", {}).get("annotating_components", ()))
    if set(factories.values()) <= {*unused, *_TAGGERS, *_BLIND_TO_TAGS} and set(annotating).isdisjoint(
        _TAGGERS
    ):
        unused += _TAGGERS
    return [name for name, factory in factories.items() if factory in unused]


@cache
def _load(pipeline: Pipeline, ner: bool) -> Language:
    import spacy
    from thinc.api import Model, NumpyOps

    # A packaged pipeline may register components of its own when it is imported.
    package = pipeline.folder.parent
    spec = importlib.util.find_spec(package.name) if (package / "__init__.py").is_file() else None
    if spec:
        importlib.import_module(spec.name)
    try:
        config = spacy.util.load_config(pipeline.folder / "config.cfg")
        nlp = spacy.load(pipeline.folder, exclude=_needless(config, ner))
    except (OSError, ValueError, ImportError) as error:
        raise KbzooError(f"The spaCy pipeline in {pipeline.folder} cannot be loaded: {error}") from error
    assigned = {field for name in nlp.pipe_names for field in nlp.get_pipe_meta(name).assigns}
    if "token.dep" not in assigned:
        raise KbzooError(f"The spaCy pipeline in {pipeline.folder} has no dependency parser")
    if ner and "doc.ents" not in assigned:
        raise KbzooError(f"The spaCy pipeline in {pipeline.folder} has no NER to find new entities with")
    # NumPy's matrix products are over twice as fast as those of BLIS, which thinc prefers.
    ops = NumpyOps(use_blis=False)
    for _, component in nlp.pipeline:
        if isinstance(model := getattr(component, "model", None), Model):
            for layer in model.walk():
                layer.ops = ops
    return nlp
