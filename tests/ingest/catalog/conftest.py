"""Small stand-ins for the published releases, served on loopback in place of the real addresses."""

import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest

from kbzoo.src.ingest.catalog.benchmarks import BENCHMARKS

FACTS = {
    "train": b'007\tknows\t7\r\nNA\tknows\t"nan\r\n',
    "valid": b"7\tknows\tNA\r\n",
    "test": b"7\tknows\t007\r\n",
}
NEGATIVES = {"valid_negatives": b"NA\tknows\t7\n", "test_negatives": b"NA\tknows\t007\n"}
MENTIONS = "007\t[XXX]:<-nsubj>:café:<dobj>:[YYY]\t7\t3\r\n".encode()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def checksum_like(published, content):
    """The checksum of `content` by the algorithm of `published`, if the real file has one."""
    if published is None:
        return None
    algorithm = published.partition(":")[0]
    return f"{algorithm}:{hashlib.new(algorithm, content).hexdigest()}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.missing_bytes))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Mirror(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.contents = {**FACTS, **NEGATIVES, "text_emnlp": MENTIONS}
        self.requests = []
        self.missing_bytes = 0
        self.paths = {name: urlsplit(benchmark.url).path for name, benchmark in BENCHMARKS.items()}
        freebase = {**FACTS, "text_emnlp": MENTIONS, "text_cvsc": b"unused", "README": b"unused"}
        self.files = {
            self.paths["fb15k-237"]: zipped({f"Release/{stem}.txt": rows for stem, rows in freebase.items()}),
            self.paths["wn18rr"]: tarred({f"{stem}.txt": rows for stem, rows in FACTS.items()}),
        }
        for size, parts in {"s": FACTS | NEGATIVES, "m": FACTS | NEGATIVES, "l": FACTS}.items():
            for stem, rows in parts.items():
                self.files[f"{self.paths['codex-s']}codex-{size}/{stem}.txt"] = rows

    def stand_in(self, benchmark):
        path = self.paths[benchmark.name]
        return replace(
            benchmark,
            url=f"http://127.0.0.1:{self.server_port}{path}",
            checksum=checksum_like(benchmark.checksum, self.files.get(path)),
            parts=tuple(
                replace(part, checksum=checksum_like(part.checksum, self.contents[part.stem]))
                for part in benchmark.parts
            ),
        )


@pytest.fixture(autouse=True)
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Mirror() as server:
        for name, benchmark in BENCHMARKS.items():
            monkeypatch.setitem(BENCHMARKS, name, server.stand_in(benchmark))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def write_zip(tmp_path):
    def write(members):
        path = tmp_path / "release.zip"
        path.write_bytes(zipped(members))
        return path

    return write
