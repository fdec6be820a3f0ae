"""The page's requests, as calls on a session."""

import threading
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import polars as pl
import pydantic
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.zoo.queries.spreadsheet import delimited
from kbzoo.src.zoo.review.output import formatted
from kbzoo.src.zoo.review_page.queues import Filter, Key
from kbzoo.src.zoo.review_page.session import QueueName, Session, Verdict

STATIC = Path(__file__).with_name("static")
BULK = 2000  # the most facts that are listed, and so accepted, at once
LISTED = 200  # facts, proposals or documents on an entity's page
WORTH_LISTING = 0.01  # the least probability of a proposal there
_NAMED = (*SLOTS, *(f"{slot}_name" for slot in SLOTS), "probability")


class Place(pydantic.BaseModel):
    """The queue and the filter that the page is on."""

    queue: QueueName = "proposals"
    relation: str = ""
    entity: str = ""
    document: str = ""
    least: float = pydantic.Field(default=0.0, ge=0, le=1)


class Deciding(Place):
    key: Key
    verdict: Verdict
    swap: bool = False


class Correcting(Place):
    key: Key
    fact: tuple[str, str, str]
    allow_new: bool = False


class Unlinking(Place):
    key: Key
    sentence: pydantic.NonNegativeInt
    end: Literal["subject", "object"]


class AcceptingAll(Place):
    keys: list[Key] = pydantic.Field(max_length=BULK)


class Undoing(Place):
    id: str


class Lookup(pydantic.BaseModel):
    text: str
    at: pydantic.NonNegativeInt = 0


class Routes:
    def __init__(self, session: Session) -> None:
        self.session, self._lock = session, threading.Lock()

    def all(self) -> list[BaseRoute]:
        reading: dict[str, Callable[[Place], Any]] = {
            "about": self.about,
            "card": self.card,
            "list": self.listed,
            "sheet.csv": self.sheet,
            "accepted.csv": self.accepted,
        }
        finding = {"search": self.search, "entity": self.entity, "document": self.document}
        return [
            Route("/", lambda _: FileResponse(STATIC / "index.html")),
            Mount("/static", StaticFiles(directory=STATIC)),
            *(Route(f"/api/{path}", self._endpoint(Place, answer)) for path, answer in reading.items()),
            *(Route(f"/api/{path}", self._endpoint(Lookup, answer)) for path, answer in finding.items()),
            Route("/api/decide", self._endpoint(Deciding, self.decide), methods=["POST"]),
            Route("/api/correct", self._endpoint(Correcting, self.correct), methods=["POST"]),
            Route("/api/unlink", self._endpoint(Unlinking, self.unlink), methods=["POST"]),
            Route("/api/accept-all", self._endpoint(AcceptingAll, self.accept_all), methods=["POST"]),
            Route("/api/undo", self._endpoint(Undoing, self.undo), methods=["POST"]),
        ]

    def _endpoint[Asked: pydantic.BaseModel](
        self, model: type[Asked], answer: Callable[[Asked], Any]
    ) -> Callable[[Request], Awaitable[Response]]:
        def in_turn(asked: Asked) -> Response:
            with self._lock:
                self.session.refresh()
                result = answer(asked)
            return result if isinstance(result, Response) else JSONResponse(result)

        async def endpoint(request: Request) -> Response:
            try:
                if request.method == "POST":
                    asked = model.model_validate_json(await request.body())
                else:
                    asked = model.model_validate(dict(request.query_params))
            except pydantic.ValidationError as error:
                problem = error.errors()[0]
                raise KbzooError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from error
            return await run_in_threadpool(in_turn, asked)

        return endpoint

    def _filter(self, place: Place) -> Filter:
        filter, kb = Filter(place.relation, place.entity, place.document, place.least), self.session.kb
        return replace(filter, entity=kb.id_of(place.entity)) if place.entity else filter

    def about(self, _: Place) -> dict[str, Any]:
        session = self.session
        relations = sorted(session.kb.relations, key=lambda relation: relation[1].lower())
        return {
            "run": str(session.run.folder),
            "name": session.run.name,
            "log": str(session.log.file),
            "relations": relations,
        }

    def card(self, place: Place, first: Key = ()) -> dict[str, Any]:
        return self.session.view(place.queue, self._filter(place), first)

    def _rows(self, place: Place, count: int | None) -> tuple[pl.DataFrame, int]:
        queue, rows = self.session.remaining(place.queue, self._filter(place))
        probability = pl.Series(queue.probabilities[rows[:count]], dtype=pl.Float64).fill_nan(None)
        return queue.cards[rows[:count]].with_columns(probability=probability), len(rows)

    def listed(self, place: Place) -> dict[str, Any]:
        rows, count = self._rows(place, BULK)
        return {
            "facts": rows.select(pl.selectors.by_name(_NAMED, require_all=False)).to_dicts(),
            "count": count,
        }

    def sheet(self, place: Place) -> Response:
        rows, _ = self._rows(place, None)
        if "evidence" not in rows.columns:
            return _download(delimited(rows, ","), "duplicates.csv")
        return _download(
            formatted(rows.select(pl.lit(None, pl.String).alias("verdict"), pl.all()), "csv"), "decisions.csv"
        )

    def accepted(self, _: Place) -> Response:
        return _download(delimited(self.session.accepted(), ","), "accepted.csv")

    def search(self, lookup: Lookup) -> dict[str, Any]:
        return self.session.kb.search(lookup.text)

    def entity(self, lookup: Lookup) -> dict[str, Any]:
        session, id = self.session, lookup.text
        found = session.kb.entity(id, LISTED)
        accepted = session.additions(lambda key: id in key[::2])
        proposals = pl.concat(
            self._rows(Place(queue=queue, entity=id, least=WORTH_LISTING), LISTED)[0]
            for queue in ("proposals", "new")
        )
        return found | {
            "facts": [fact | {"verdict": session.verdict(fact)} for fact in accepted + found["facts"]],
            "proposals": proposals.sort("probability", descending=True)
            .select(*_NAMED, "new")
            .head(LISTED)
            .to_dicts(),
            "documents": session.kb.documents_of(id, LISTED),
        }

    def document(self, lookup: Lookup) -> dict[str, Any]:
        found = self.session.kb.document(lookup.text, lookup.at)
        for fact in (fact for sentence in found["sentences"] for fact in sentence["read"]):
            fact["verdict"] = self.session.verdict(fact)
        return found

    def decide(self, asked: Deciding) -> dict[str, Any]:
        self.session.decide(asked.queue, asked.key, asked.verdict, asked.swap)
        return self.card(asked)

    def correct(self, asked: Correcting) -> dict[str, Any]:
        self.session.correct(asked.queue, asked.key, asked.fact, asked.allow_new)
        return self.card(asked)

    def unlink(self, asked: Unlinking) -> dict[str, Any]:
        self.session.report_link(asked.queue, asked.key, asked.sentence, asked.end)
        return self.card(asked)

    def accept_all(self, asked: AcceptingAll) -> dict[str, Any]:
        self.session.accept_all(asked.queue, asked.keys)
        return self.card(asked)

    def undo(self, asked: Undoing) -> dict[str, Any]:
        return self.card(asked, self.session.undo(asked.id))


def _download(text: str, name: str) -> Response:
    # Without the byte order mark, Excel takes UTF-8 for a code page.
    return Response(
        text.encode("utf-8-sig"),
        media_type="text/csv",
        headers={"Content-Disposition": f"attachment; filename={name}"},
    )
