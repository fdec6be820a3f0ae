"""Serving the review page to this machine's own browser, and to no other page."""

import logging
import os
import re
import webbrowser
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Self

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.review_page.routes import STATIC, Routes
from kbzoo.src.zoo.review_page.session import Session
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.runtime import float32_layers
from kbzoo.src.zoo.serving.listener import Listener
from kbzoo.src.zoo.serving.server import as_json_error
from kbzoo.src.zoo.settings import check_top

log = logging.getLogger("kbzoo")
# A browser takes an import map only inline, so the policy allows that one script by its hash.
(_IMPORT_MAP,) = re.findall(rb'"importmap">(.*)</script>', (STATIC / "index.html").read_bytes())
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'self'; script-src 'self' 'sha256-{b64encode(sha256(_IMPORT_MAP).digest()).decode()}'; "
        "img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class ReviewPage:
    """Answers at `url` for the length of a `with` block. The arguments are those of `review`."""

    def __init__(
        self, run: RunLike = None, *, corpus: str | Path | None = None, port: int = 8600, top: int = 20_000
    ) -> None:
        check_top(top)
        run = open_run(run)
        folder = _corpus_of(run, corpus)
        self._listener = Listener("127.0.0.1", port)
        self.url = self._listener.origin
        with float32_layers():
            self.session = Session(run, folder, top)

    def __enter__(self) -> Self:
        app = Starlette(
            routes=Routes(self.session).all(),
            middleware=[Middleware(BaseHTTPMiddleware, dispatch=_own_page_only)],
            exception_handlers=dict.fromkeys(
                (HTTPException, KbzooError, ClientDisconnect, Exception), as_json_error
            ),
        )
        self._listener.start(app)
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.stop()

    def announce(self, browser: bool) -> None:
        log.info("Review at %s. Decisions go to %s, and Ctrl-C ends it", self.url, self.session.log.file)
        if browser:
            webbrowser.open(self.url)

    def wait(self) -> None:
        """Block until Ctrl-C, or until another thread leaves the `with` block."""
        self._listener.wait()


def _corpus_of(run: Run, corpus: str | Path | None) -> Path:
    if not (named := corpus or run.dataset.summary.get("corpus")):
        raise KbzooError(
            "name the corpus folder with --corpus: the decisions are kept there, for `ingest` to read"
        )
    folder = Path(named)
    if not folder.is_dir() or storage.kind_of(folder):
        raise KbzooError(
            f"{folder} is not a corpus folder. Name the one to keep the decisions in with --corpus"
        )
    if not os.access(folder, os.W_OK):
        raise KbzooError(
            f"{folder} cannot be written to. Name another with --corpus, and give both to `ingest`"
        )
    return folder


async def _own_page_only(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Refuse the requests that a browser says come from another site, apart from a link to the page itself."""
    own = f"http://{request.headers.get('host')}"
    is_foreign = request.headers.get("origin", own) != own
    is_foreign |= request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    if is_foreign and (request.method, request.scope["path"]) != ("GET", "/"):
        return JSONResponse({"error": "only the review page itself may ask this"}, 403)
    response = await call_next(request)
    response.headers.update(_HEADERS)
    return response


def review(
    run: RunLike = None,
    *,
    corpus: str | Path | None = None,
    port: int = 8600,
    top: int = 20_000,
    browser: bool = True,
) -> None:
    """Serve the review page on this machine until Ctrl-C. `ReviewPage` does the same in the background.

    Args:
        run: a run, or its folder. The default is the newest.
        corpus: the folder that keeps `decisions.jsonl`, by default the one that the run's dataset was ingested from.
        port: 0 takes a free port.
        top: how many proposals to queue.
        browser: whether to open the page.
    """
    with ReviewPage(run, corpus=corpus, port=port, top=top) as page:
        page.announce(browser)
        page.wait()
