"""A version of a SavedModel in a graph session, which is how TF Serving loads it."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tensorflow as tf

Columns = Mapping[str, Sequence[str | bytes]]
EXTRAS = "assets.extra"


def version_folders(model_dir: Path) -> list[Path]:
    """The folders that a server takes for versions, highest first."""
    folders = (path for path in model_dir.glob("*/") if path.name.isascii() and path.name.isdecimal())
    return sorted(folders, key=lambda folder: int(folder.name), reverse=True)


class Servable:
    """Any number of threads may call it. Its memory is freed when the last of them lets go."""

    def __init__(self, folder: Path, config: tf.compat.v1.ConfigProto | None = None) -> None:
        self.folder, self._session = folder, tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default(), ExitStack() as cleanup:
            # TensorFlow reads these characters as a pattern and has no escape for them, so it gets a copy.
            if set("[*?") & set(str(folder)):
                copy = Path(cleanup.enter_context(TemporaryDirectory()), "version")
                folder = shutil.copytree(folder, copy, ignore=shutil.ignore_patterns(EXTRAS))
            meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        self.signatures = dict(meta_graph.signature_def)

    def __call__(self, signature: str, columns: Columns) -> dict[str, np.ndarray]:
        tensors = self.signatures[signature]
        feeds = {tensor.name: np.array(columns[name], object) for name, tensor in tensors.inputs.items()}
        return dict(self._session.run({name: tensor.name for name, tensor in tensors.outputs.items()}, feeds))
