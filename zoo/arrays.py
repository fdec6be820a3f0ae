"""Named arrays, which a run stores and TensorFlow reads where they lie: in memory, or in a mapped file."""

import math
import mmap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

# Each name has an array, or more `Arrays`.
type Arrays = Mapping[str, Any]

ALIGNMENT = 64  # bytes. TensorFlow can share an array that starts at such an address, as those in files do.
LARGE = 2**22  # bytes. Smaller arrays are simply copied.


@contextmanager
def on_host() -> Iterator[None]:
    """Run ops on the CPU, where every `constant` is. An op on a GPU would get a copy of the whole table."""
    with tf.device("CPU:0"):
        yield


@on_host()
def tensor(values: Any) -> tf.Tensor:
    """`values` on the CPU. A large array that is `aligned` is not copied, and so must not change."""
    if isinstance(values, np.ndarray) and values.nbytes > LARGE and _can_be_shared(values):
        return tf.experimental.dlpack.from_dlpack(values.__dlpack__())
    return tf.convert_to_tensor(values)


@on_host()
def constant(values: Any) -> tf.Variable:
    """Data for a graph. A variable is saved beside the graph, whose own size is limited to 2 GB."""
    return tf.Variable(tensor(values), trainable=False, name="table")


def read(variable: Any) -> tf.Tensor:
    """A variable's value without a copy. Gathering from the variable itself would make later reads copy."""
    return tf.convert_to_tensor(variable.value if isinstance(variable, keras.Variable) else variable)


def pick(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tf.gather`, by the op that is a third faster on a CPU when a row is a number or two."""
    return tf.gather_nd(values, tf.expand_dims(rows, -1))


def view(values: tf.Tensor) -> np.ndarray:
    """A tensor as an array that is only to be read. `numpy()` would copy it."""
    with on_host():
        return np.asarray(memoryview(tf.identity(values)))


def zeros(shape: tuple[int, ...], dtype: str) -> tf.Tensor:
    """Zeros whose pages take no memory until they are used, for weights that are about to be replaced."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= LARGE:
        return tf.zeros(shape, dtype)
    return tensor(np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape))


def _can_be_shared(values: np.ndarray) -> bool:
    return values.flags.c_contiguous and values.flags.writeable and values.ctypes.data % ALIGNMENT == 0


def aligned(values: np.ndarray) -> np.ndarray:
    """`values`, moved if need be to where `tensor` can share them."""
    if values.nbytes <= LARGE or _can_be_shared(values):
        return values
    room = np.empty(values.nbytes + ALIGNMENT, np.uint8)
    moved = room[-room.ctypes.data % ALIGNMENT :][: values.nbytes].view(values.dtype).reshape(values.shape)
    moved[...] = values
    return moved


def align(arrays: dict[str, Any]) -> Arrays:
    """Replace each of `arrays` by an `aligned` one in turn, so that only one is ever held twice."""
    for name in arrays:
        arrays[name] = align(arrays[name]) if isinstance(arrays[name], dict) else aligned(arrays[name])
    return arrays


def save_arrays(folder: Path, arrays: Arrays) -> None:
    folder.mkdir()
    for name, values in arrays.items():
        if isinstance(values, Mapping):
            save_arrays(folder / name, values)
        else:
            np.save(folder / f"{name}.npy", np.asarray(values, order="C"), allow_pickle=False)


def save_weights(folder: Path, model: keras.Model) -> None:
    """One file for each weight, in order. Keras's own format could not be mapped, and copies a table twice."""
    save_arrays(folder, {str(number): view(read(weight)) for number, weight in enumerate(model.weights)})


def load_weights(folder: Path, model: keras.Model) -> None:
    arrays = load_arrays(folder)
    for number, weight in zip(range(len(arrays)), model.weights, strict=True):
        weight.assign(tensor(arrays[str(number)]))


def load_arrays(folder: Path) -> Arrays:
    """What `save_arrays` wrote. Large arrays are mapped, so only the parts that are used are ever read."""
    return {
        **{part.name: load_arrays(part) for part in folder.glob("[!.]*/")},
        **{
            file.stem: np.asarray(np.load(file, "c" if file.stat().st_size > LARGE else None))
            for file in folder.glob("[!.]*.npy")
        },
    }
