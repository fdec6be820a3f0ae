"""An HTTP connection that gives up on a stalled client. Uvicorn has a timeout only between requests."""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

STALL_SECONDS = 30.0


class Connection(H11Protocol):
    """Closes when the client has neither sent the rest of its request nor read its answer for a while."""

    _timer: asyncio.TimerHandle | None = None

    def _expect_client(self, expected: bool) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(STALL_SECONDS, self.transport.abort) if expected else None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_client(True)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._expect_client(self.conn.their_state in (h11.IDLE, h11.SEND_BODY) or self.flow.write_paused)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._expect_client(True)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._expect_client(False)
