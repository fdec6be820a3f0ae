"""A local server with TF Serving's REST calls, for trying an export without Docker."""

import logging
import re
import threading
from pathlib import Path
from typing import Self
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.serving import rest
from kbzoo.src.zoo.serving.listener import Listener
from kbzoo.src.zoo.serving.servable import Servable
from kbzoo.src.zoo.serving.watcher import Watcher

log = logging.getLogger("kbzoo")
_CALL = re.compile(r"/v1/models/([^/:]+)(?:/versions/([0-9]{1,18}))?(|/metadata|:predict)", re.IGNORECASE)


class Server:
    """Answers at `url` for the length of a `with` block. The arguments are those of `serve`."""

    def __init__(
        self,
        model_dir: str | Path,
        *,
        name: str | None = None,
        host: str = "127.0.0.1",
        port: int = 8501,
        max_request_bytes: int = 2**20,
        poll_seconds: float = 1.0,
    ) -> None:
        self.name = name or Path(model_dir).resolve().name
        if re.search("[/:]", self.name):
            raise KbzooError(
                f"a model's name cannot hold / or :, as {self.name!r} does: give one with --name"
            )
        if min(max_request_bytes, poll_seconds) <= 0:
            raise KbzooError("max_request_bytes and poll_seconds must be above 0")
        self.max_request_bytes, self.poll_seconds = max_request_bytes, poll_seconds
        self.watcher = Watcher(Path(model_dir))
        self._listener = Listener(host, port)
        self.url = f"{self._listener.origin}/v1/models/{quote(self.name)}"
        self._watching = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        routes = [
            Route("/health", self._health),
            Route("/{path:path}", self._respond, methods=["GET", "POST"]),
        ]
        errors = HTTPException, KbzooError, ClientDisconnect, Exception
        self._listener.start(
            Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, as_json_error))
        )
        self._watching.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.stop()
        self._watching.join()

    def wait(self) -> None:
        """Block until Ctrl-C, or until another thread leaves the `with` block."""
        self._listener.wait()

    def _watch(self) -> None:
        while not self._listener.stopping.wait(self.poll_seconds):
            self.watcher.refresh()

    async def _health(self, request: Request) -> JSONResponse:
        """The server listens only once a version has loaded, and never lets go of it for one that has not."""
        return JSONResponse(
            {"status": "ok", "model": self.name, "version": int(self.watcher.current.folder.name)}
        )

    async def _respond(self, request: Request) -> JSONResponse:
        path = request.scope["path"]
        call = _CALL.fullmatch(path)
        if not call or (call[3].lower() == ":predict") != (request.method == "POST"):
            raise KbzooError(f"Malformed request: {request.method} {path}")
        name, version, verb = call[1], call[2], call[3].lower()
        servable = self._servable(name, version, is_status=not verb)
        if verb != ":predict":
            return JSONResponse(rest.metadata(servable, name) if verb else rest.status(servable))
        body = bytearray()
        async for piece in request.stream():
            body += piece
            if len(body) > self.max_request_bytes:
                raise HTTPException(413, f"The request is larger than {self.max_request_bytes} bytes")
        return await run_in_threadpool(lambda: JSONResponse(rest.predict(servable, bytes(body))))

    def _servable(self, name: str, version: str | None, is_status: bool) -> Servable:
        servable = self.watcher.current
        if name == self.name and (version is None or int(version) == int(servable.folder.name)):
            return servable
        if is_status:
            missing = f"version {version}" if version else "any versions"
            raise HTTPException(404, f"Could not find {missing} of model {name}")
        asked = f"Specific({name}, {version})" if version else f"Latest({name})"
        raise HTTPException(404, f"Servable not found for request: {asked}")


def as_json_error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, KbzooError | ClientDisconnect):
        return JSONResponse({"error": str(error)}, 400)
    return JSONResponse({"error": "Internal error: see the server's log"}, 500)


def serve(
    model_dir: str | Path,
    *,
    name: str | None = None,
    host: str = "127.0.0.1",
    port: int = 8501,
    max_request_bytes: int = 2**20,
    poll_seconds: float = 1.0,
) -> None:
    """Answer TF Serving's REST calls until Ctrl-C. `Server` does the same in the background.

    Args:
        model_dir: a folder of numbered versions. The highest that loads is served.
        name: the model's name in URLs, by default that of `model_dir`.
        host: the address to listen on. There is no authentication.
        port: 0 takes a free port.
        max_request_bytes: a larger body is refused.
        poll_seconds: how often to look for a new version.
    """
    with Server(
        model_dir,
        name=name,
        host=host,
        port=port,
        max_request_bytes=max_request_bytes,
        poll_seconds=poll_seconds,
    ) as server:
        log.info("Serving %s", server.url)
        server.wait()
