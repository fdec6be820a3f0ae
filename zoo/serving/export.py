"""Publishing a run as the next version of a SavedModel."""

import logging
from pathlib import Path

import tensorflow as tf

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.serving import warm_up
from kbzoo.src.zoo.serving.gate import require_no_worse
from kbzoo.src.zoo.serving.provenance import write_provenance
from kbzoo.src.zoo.serving.servable import EXTRAS, version_folders
from kbzoo.src.zoo.serving.signatures import Signatures
from kbzoo.src.zoo.serving.stock_ops import unlisted_ops
from kbzoo.src.zoo.settings import check_top

log = logging.getLogger("kbzoo")
SAVED_MODELS = Path("saved_models")


def export(
    run: RunLike = None,
    *,
    to: str | Path | None = None,
    top: int = 10,
    keep_known: bool = False,
    evidence: bool = True,
    if_better: bool = False,
) -> Path:
    """Write the next version under `to` (by default `saved_models/<dataset>-<model>`), and return its folder.

    Args:
        run: a run, or its folder. The default is the newest.
        to: the folder of numbered versions.
        top: how many answers each query gets.
        keep_known: also rank the facts that you gave.
        evidence: whether each answer carries its best sentence or graph path.
        if_better: raise `Declined` and write nothing if the run is clearly worse than the highest version there.
    """
    check_top(top)
    run = open_run(run)
    parent = SAVED_MODELS / run.name if to is None else Path(to)
    storage.check_holds_versions(parent)
    if run.partial:
        log.warning("Exporting %s, a partial run whose fit was interrupted", run.folder)
    checked = _check_against_highest(run, parent, None) if if_better else None
    with storage.scratch(parent) as stage:
        _write(run, stage, top, keep_known, evidence)
        if if_better:  # another export may have published in the meantime
            _check_against_highest(run, parent, checked)
        return storage.publish_next(stage, parent)


def _check_against_highest(run: Run, parent: Path, checked: Path | None) -> Path | None:
    highest = next(iter(version_folders(parent)), None)
    if highest and highest != checked:
        require_no_worse(run, highest)
    return highest


def _write(run: Run, folder: Path, top: int, keep_known: bool, evidence: bool) -> None:
    signatures = Signatures(run, top, keep_known, evidence)
    functions = signatures.all()
    # Bare variables only: a Keras model inside the saved object reloads in Python and fails in TF Serving.
    root = tf.Module()
    root.tables = list({id(v): v for function in functions.values() for v in function.variables}.values())
    try:
        tf.saved_model.save(
            root, str(folder), functions, tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        )
        (folder / EXTRAS).mkdir()
        warm_up.write_requests(run, folder)
    except tf.errors.OpError as error:
        raise KbzooError(f"cannot write the SavedModel in {folder}: {error.message}") from error
    write_provenance(run, folder, {"top": signatures.top, "keep_known": keep_known, "evidence": evidence})
    if ops := unlisted_ops(folder):
        log.warning("The export uses ops that have not been checked for TF Serving: %s", ", ".join(ops))
