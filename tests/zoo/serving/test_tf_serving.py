"""Against programs outside this environment. Each test runs only where its program is."""

import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import grpc
import httpx
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

import kbzoo
from kbzoo.src.zoo.serving.servable import Servable
from kbzoo.src.zoo.serving.signatures import INPUTS
from kbzoo.src.zoo.serving.stock_ops import STOCK_OPS, unlisted_ops

OTHER_PYTHON = os.environ.get("KBZOO_SERVING_PYTHON")
DEPLOY = Path(__file__).parents[3] / "deploy"
COLUMNS = {
    "subject": ["Paris", "Paris", "Atlantis"],
    "relation": ["located_in", "[XXX]:<-nsubj>:lies:<prep>:in:<pobj>:[YYY]", "borders"],
    "object": ["France", "France", "Atlantis"],
    "entity": ["Paris", "France", "Atlantis"],
    "name": ["Lovelace", "France", "Atlantis"],
    "slot": ["object", "subject", "object"],
}
REQUESTS = [(signature, {name: COLUMNS[name] for name in names}) for signature, names in INPUTS.items()]


def assert_same(outputs, expected):
    assert outputs.keys() == expected.keys()
    for name, values in expected.items():
        if values.dtype == object:
            assert outputs[name] == np.frompyfunc(bytes.decode, 1, 1)(values).tolist()
        else:
            np.testing.assert_allclose(np.array(outputs[name], float), values, rtol=1e-3, atol=1e-4)


@pytest.mark.skipif(not OTHER_PYTHON, reason="run it with `make test-serving`")
def test_every_model_answers_alike_under_servings_tensorflow(
    example_version, example_dataset, quick_fit, tmp_path
):
    models = ("f+e+distmult+transe+transh+rotate+tucker+conve", "cake")
    runs = (quick_fit(example_dataset, model=model, epochs=2) for model in models)
    versions = [example_version, *(kbzoo.export(run, to=tmp_path) for run in runs)]
    job = {"ops": sorted(STOCK_OPS), "versions": list(map(str, versions)), "requests": REQUESTS}
    replayed = subprocess.run(
        [OTHER_PYTHON, Path(__file__).with_name("replay.py")],
        input=json.dumps(job),
        env={name: value for name, value in os.environ.items() if name != "XLA_FLAGS"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    result = json.loads(replayed.stdout)
    assert result["tensorflow"].startswith("2.20.")
    assert result["missing_ops"] == []
    for version, answers in zip(versions, result["answers"], strict=True):
        assert unlisted_ops(version) == []
        servable = Servable(version)
        for request, outputs in zip(REQUESTS, answers, strict=True):
            assert_same(outputs, servable(*request))


@pytest.fixture
def model_server(example_version, tmp_path):
    """The real server with the two configs in deploy/, as (REST address, gRPC address)."""
    config = (DEPLOY / "models.config").read_text().replace("/models/kb", str(example_version.parent))
    (tmp_path / "models.config").write_text(config)
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        rest_port, grpc_port = one.getsockname()[1], other.getsockname()[1]
    command = [
        "tensorflow_model_server",
        f"--port={grpc_port}",
        f"--rest_api_port={rest_port}",
        f"--model_config_file={tmp_path / 'models.config'}",
        "--enable_batching",
        f"--batching_parameters_file={DEPLOY / 'batching.config'}",
    ]
    url = f"http://127.0.0.1:{rest_port}/v1/models/kb"
    with subprocess.Popen(command, env={k: v for k, v in os.environ.items() if k != "XLA_FLAGS"}) as process:
        try:
            for _ in range(240):
                assert process.poll() is None, "tensorflow_model_server stopped"
                try:
                    if "AVAILABLE" in httpx.get(url, trust_env=False).text:
                        break
                except httpx.TransportError:
                    pass
                time.sleep(0.5)
            yield url, f"127.0.0.1:{grpc_port}"
        finally:
            process.kill()


@pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on PATH"
)
def test_the_real_server_answers_over_rest_and_grpc(model_server, served):
    url, address = model_server
    for signature, columns in REQUESTS:
        body = {"signature_name": signature, "inputs": columns}
        response = httpx.post(f"{url}:predict", json=body, trust_env=False, timeout=60)
        assert_same(response.json()["outputs"], served(signature, columns))

    request = predict_pb2.PredictRequest(model_spec={"name": "kb", "signature_name": "resolve"})
    request.inputs["name"].CopyFrom(tf.make_tensor_proto(["Lovelace"]))
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        response = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=60)
    assert response.outputs["ids"].string_val[0] == b"Ada_Lovelace"
