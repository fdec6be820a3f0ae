"""The JSON of TF Serving's REST API, for signatures whose inputs are all `[B]` strings."""

import base64
import json
import math
from collections.abc import Collection
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.serving.servable import Servable

SLICE = 64  # rows run at a time, which bounds the matrix of scores
MAX_VALUES = 5_000_000  # in one response


def predict(servable: Servable, body: bytes) -> dict[str, Any]:
    """Answer `instances` with `predictions`, row by row, and `inputs` with `outputs`, column by column."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise KbzooError(f"JSON Parse error: {error}") from error
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise KbzooError("The request must be an object with either 'instances' or 'inputs'")
    signature = request.get("signature_name", "")
    if not isinstance(signature, str):
        raise KbzooError("'signature_name' must be a string")
    signature = signature or "serving_default"
    if signature not in servable.signatures or not (names := sorted(servable.signatures[signature].inputs)):
        raise KbzooError(f"Serving signature name: {json.dumps(signature)} not found in signature def")
    if "inputs" in request:
        return {"outputs": _run(servable, signature, _from_columns(request["inputs"], names))}
    outputs = _run(servable, signature, _from_rows(request["instances"], names))
    return {
        "predictions": [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
    }


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() != {"b64"}


def _from_rows(instances: Any, names: Collection[str]) -> dict[str, list[bytes]]:
    if not isinstance(instances, list) or not instances:
        raise KbzooError("'instances' must be a list with at least one row")
    if len(names) == 1 and not _is_named(instances[0]):
        return _from_columns(instances, names)
    for number, row in enumerate(instances):
        if not _is_named(row) or row.keys() != set(names):
            raise KbzooError(f"Element {number} of 'instances' must have exactly the keys {', '.join(names)}")
    return {name: [_text(row[name], name) for row in instances] for name in names}


def _from_columns(inputs: Any, names: Collection[str]) -> dict[str, list[bytes]]:
    if len(names) == 1 and not _is_named(inputs):
        inputs = dict.fromkeys(names, inputs)
    for name in names:
        if not _is_named(inputs) or not isinstance(inputs.get(name), list):
            raise KbzooError(f"'inputs' must have a list of strings for {name}")
    if len({len(inputs[name]) for name in names}) > 1:
        raise KbzooError(f"The inputs {', '.join(names)} must have the same length")
    return {name: [_text(value, name) for value in inputs[name]] for name in names}


def _text(value: Any, name: str) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    if isinstance(value, dict) and not _is_named(value):
        try:
            return base64.b64decode(value["b64"], validate=True)
        except (ValueError, TypeError) as error:
            raise KbzooError(f"A value of {name} is not valid base64") from error
    raise KbzooError(f"Each value of {name} must be a string")


def _run(servable: Servable, signature: str, columns: dict[str, list[bytes]]) -> dict[str, list[Any]]:
    count = len(next(iter(columns.values())))
    shapes = (tensor.tensor_shape.dim[1:] for tensor in servable.signatures[signature].outputs.values())
    width = sum(math.prod(abs(dim.size) for dim in shape) for shape in shapes)
    if count > (most := max(MAX_VALUES // width, 1)):
        raise KbzooError(f"The answer would be too large: send at most {most} rows to {signature}")
    try:
        parts = [
            servable(signature, {name: values[start : start + SLICE] for name, values in columns.items()})
            for start in range(0, max(count, 1), SLICE)
        ]
    except tf.errors.InvalidArgumentError as error:
        raise KbzooError(error.message) from error
    return {name: _listed(np.concatenate([part[name] for part in parts])) for name in sorted(parts[0])}


def _listed(values: np.ndarray) -> list[Any]:
    if values.dtype == object:
        values = np.asarray(np.frompyfunc(bytes.decode, 1, 1)(values))
    return list(values.tolist())


def status(servable: Servable) -> dict[str, Any]:
    health = {"error_code": "OK", "error_message": ""}
    version = str(int(servable.folder.name))
    return {"model_version_status": [{"version": version, "state": "AVAILABLE", "status": health}]}


def metadata(servable: Servable, name: str) -> dict[str, Any]:
    signatures = {
        key: MessageToDict(value, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
        for key, value in sorted(servable.signatures.items())
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(int(servable.folder.name))},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }
