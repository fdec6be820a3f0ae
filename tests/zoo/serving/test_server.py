import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import kbzoo
from kbzoo.src.zoo.serving.watcher import Watcher

ROW = {"subject": "a", "relation": "likes"}


@pytest.fixture(scope="module")
def server(tiny_version):
    with kbzoo.Server(tiny_version.parent, port=0, max_request_bytes=10_000) as server:
        yield server


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def post(server, client):
    return lambda body: client.post(f"{server.url}:predict", json=body)


def test_rows_and_columns_give_the_same_answers(post):
    rows = post({"instances": [ROW, {**ROW, "subject": "nobody"}]}).json()["predictions"]
    columns = post({"inputs": {"subject": ["a", "nobody"], "relation": ["likes"] * 2}}).json()["outputs"]
    assert [row["valid"] for row in rows] == [True, False]
    assert rows[0]["known_ids"] == ["b", "", "", "", ""]
    assert columns == {name: [row[name] for row in rows] for name in rows[0]}


def test_a_single_input_needs_no_name_and_may_be_base64(post):
    values = ["é", {"b64": "QW5u"}, {"b64": "/w=="}]  # Ann, and a byte that is not UTF-8
    rows = post({"signature_name": "resolve", "instances": values}).json()["predictions"]
    columns = post({"signature_name": "resolve", "inputs": values}).json()["outputs"]
    assert [row["ids"][0] for row in rows] == [ids[0] for ids in columns["ids"]] == ["é", "a", ""]


@pytest.mark.parametrize("count", [0, 150])
def test_batches_keep_their_length_and_order(post, count):
    names = ["Ann" if row % 7 else "Nobody" for row in range(count)]
    outputs = post({"signature_name": "resolve", "inputs": names}).json()["outputs"]
    assert outputs["valid"] == [name == "Ann" for name in names]


def test_the_health_route_names_the_version(server, client):
    health = client.get(server.url.partition("/v1/")[0] + "/health").json()
    assert health == {"status": "ok", "model": "tiny", "version": 1}


def test_status_and_metadata_have_servings_shapes(server, client):
    status = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    for url in (server.url, f"{server.url}/versions/1", f"{server.url}/Versions/1"):
        assert client.get(url).json() == {"model_version_status": [status]}
    metadata = client.get(f"{server.url}/metadata").json()
    assert metadata["model_spec"] == {"name": "tiny", "signature_name": "", "version": "1"}
    entity = metadata["metadata"]["signature_def"]["signature_def"]["embed"]["inputs"]["entity"]
    assert (entity["dtype"], entity["tensor_shape"]["dim"][0]["size"]) == ("DT_STRING", "-1")


@pytest.mark.parametrize(
    "body",
    [
        [],
        {},
        {"instances": []},
        {"instances": [ROW], "inputs": {}},
        {"instances": ["a"]},
        {"instances": [{"subject": "a"}]},
        {"instances": [{**ROW, "object": "b"}]},
        {"instances": [{**ROW, "subject": 7}]},
        {"instances": [{**ROW, "subject": ["a"]}]},
        {"instances": [{**ROW, "subject": {"b64": "é"}}]},
        {"inputs": ROW},
        {"inputs": {"subject": ["a", "b"], "relation": ["likes"]}},
        {"signature_name": "guess", "instances": [ROW]},
        {"signature_name": "__saved_model_init_op", "inputs": {}},
        {"signature_name": ["score"], "instances": [ROW]},
    ],
)
def test_a_malformed_request_gets_one_error_message(post, body):
    response = post(body)
    assert (response.status_code, list(response.json())) == (400, ["error"])


@pytest.mark.parametrize("content", [b"", b"{", b"\xff", b"[" * 5000])
def test_a_body_that_is_not_json_is_refused(server, client, content):
    response = client.post(f"{server.url}:predict", content=content)
    assert response.status_code == 400 and response.json()["error"].startswith("JSON Parse error")


@pytest.mark.parametrize(
    ("method", "tail", "code", "error"),
    [
        ("POST", "2:predict", 404, "Servable not found for request: Latest(tiny2)"),
        ("POST", "/versions/2:predict", 404, "Servable not found for request: Specific(tiny, 2)"),
        ("GET", "2", 404, "Could not find any versions of model tiny2"),
        ("GET", "/versions/2", 404, "Could not find version 2 of model tiny"),
        ("GET", ":predict", 400, "Malformed request: GET /v1/models/tiny:predict"),
    ],
)
def test_a_wrong_address_gets_servings_error(server, client, method, tail, code, error):
    response = client.request(method, server.url + tail)
    assert (response.status_code, response.json()) == (code, {"error": error})


def test_size_is_limited_with_or_without_a_declared_length(server, client, post, monkeypatch):
    for content in (b" " * 10_001, iter([b" " * 6000] * 2)):
        assert client.post(f"{server.url}:predict", content=content).status_code == 413
    monkeypatch.setattr("kbzoo.src.zoo.serving.rest.MAX_VALUES", 12)  # two rows of five ids and `valid`
    assert "at most 1 rows" in post({"signature_name": "resolve", "inputs": ["a"] * 3}).json()["error"]


def test_it_listens_on_loopback_and_under_no_other_name(server, client):
    assert server.url.startswith("http://127.0.0.1:")
    assert client.get(server.url, headers={"Host": "example.org"}).status_code == 400


def test_the_host_is_checked_however_loopback_is_spelled(tiny_version, client):
    with kbzoo.Server(tiny_version.parent, host="LOCALHOST", port=0) as server:
        assert client.get(server.url).status_code == 200
        assert client.get(server.url, headers={"Host": "example.org"}).status_code == 400


def test_mistakes_in_starting_are_explained(server, tiny_version, tmp_path):
    with pytest.raises(kbzoo.KbzooError, match="no version"):
        kbzoo.serve(tmp_path / "absent", port=0)
    with pytest.raises(kbzoo.KbzooError, match="is one version"):
        kbzoo.serve(tiny_version, port=0)
    with pytest.raises(kbzoo.KbzooError, match="cannot listen"):
        kbzoo.serve(tiny_version.parent, port=httpx.URL(server.url).port)


def test_a_half_copied_version_waits_and_a_removed_one_is_rolled_back(tiny_version, tmp_path, caplog):
    cold = shutil.ignore_patterns("assets.extra")
    shutil.copytree(tiny_version, tmp_path / "1", ignore=cold)
    shutil.copytree(tiny_version, tmp_path / "2", ignore=shutil.ignore_patterns("variables", "assets.extra"))
    watcher = Watcher(tmp_path)
    watcher.refresh()
    assert watcher.current.folder.name == "1" and caplog.text.count("does not load") == 1
    shutil.copytree(tiny_version, tmp_path / "2", ignore=cold, dirs_exist_ok=True)
    watcher.refresh()
    assert watcher.current.folder.name == "2"
    shutil.rmtree(tmp_path / "2")
    watcher.refresh()
    assert watcher.current.folder.name == "1"


def test_a_folder_with_brackets_in_its_path_is_served(tiny_version, tmp_path):
    version = shutil.copytree(tiny_version, tmp_path / "models [new]" / "1")
    assert Watcher(version.parent).current("resolve", {"name": ["Ann"]})["ids"][0, 0] == b"a"


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST /v1",
        b"POST /v1/models/tiny:predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    ],
)
def test_a_stalled_client_is_disconnected(server, sent, monkeypatch):
    monkeypatch.setattr("kbzoo.src.zoo.serving.connection.STALL_SECONDS", 0.2)
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=20) as connection:
        connection.sendall(sent)
        assert connection.recv(1) == b""


def test_the_command_serves_until_ctrl_c(tiny_version, client):
    cli = Path(__file__).parents[3] / "cli.py"
    command = [sys.executable, cli, "serve", tiny_version.parent, "--port=0", "--name=kb"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving")).split()[1]
            assert url.endswith("/v1/models/kb")
            assert client.post(f"{url}:predict", json={"instances": [ROW]}).json()["predictions"][0]["valid"]
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()
