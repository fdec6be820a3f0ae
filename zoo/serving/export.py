"""Publishing a run as the next version of a SavedModel."""

from pathlib import Path

import tensorflow as tf

from ingest import storage
from ingest.errors import KbzooError
from zoo.run import RunLike, open_run
from zoo.serving.signatures import Signatures

SAVED_MODELS = Path("saved_models")


def export(
    run: RunLike = None, *, to: str | Path | None = None, top: int = 10, keep_known: bool = False
) -> Path:
    """Write the next version under `to` (by default `saved_models/<dataset>-<model>`), and return its folder."""
    if top < 1:
        raise KbzooError(f"top must be at least 1, not {top}")
    run = open_run(run)
    parent = SAVED_MODELS / run.name if to is None else Path(to)
    signatures = Signatures(run, top, keep_known).all()
    # Bare variables only: a Keras model inside the saved object reloads in Python and fails in TF Serving.
    root = tf.Module()
    root.tables = list({id(v): v for function in signatures.values() for v in function.variables}.values())
    with storage.scratch(parent) as stage:
        tf.saved_model.save(root, str(stage), signatures)
        return storage.publish_next(stage, parent)
