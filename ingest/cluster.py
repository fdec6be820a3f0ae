"""Running one function over many parts, on a Dask cluster or in a pool, with the results in their order."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from kbzoo.src.ingest.errors import KbzooError

CONNECT_SECONDS = 20
AHEAD = 4  # parts for each worker that are under way at a time

logger = logging.getLogger("kbzoo")


def in_order[T](submit: Callable[[T], Any], parts: Iterable[T], workers: Callable[[], int]) -> Iterator[Any]:
    """The result of the future that `submit` gives for each part."""
    futures: deque[Any] = deque()
    for part in parts:
        futures.append(submit(part))
        if len(futures) > AHEAD * workers():
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


class Cluster:
    """A connection to the Dask scheduler at `address`, which ends with a `with` block."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise KbzooError(
                '--scheduler needs Dask. In a clone of kbzoo, run: pip install ".[cluster]"'
            ) from None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise KbzooError(f"No Dask scheduler answers at {address}: {error}") from error
        self.address = address
        # The error in `map` says the same as this line of Dask's.
        logging.getLogger("distributed.client").addFilter(
            lambda line: "Failed to reconnect" not in str(line.msg)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()

    def map[S, T, R](self, function: Callable[[S, T], R], shared: S, parts: Iterable[T]) -> Iterator[R]:
        """`function` of `shared`, which is sent once, and of each part."""
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        client = self._client
        try:
            if not client.nthreads():
                logger.info("Waiting for a worker to join %s", self.address)
            # As a task, unlike scattered data, it outlives the workers that hold it.
            sent = client.submit(_Sent(shared), pure=False)
            yield from in_order(
                lambda part: client.submit(_call, _Sent(function), sent, _Sent(part), pure=False),
                parts,
                lambda: max(sum(client.nthreads().values()), 1),
            )
        except KilledWorker as error:
            raise KbzooError(
                f"The workers of {self.address} keep dying, perhaps for lack of memory"
            ) from error
        except Exception as error:  # which one Dask raises depends on the call that the loss interrupts
            if client.status == "running" and not isinstance(error, CommClosedError):
                raise
            raise KbzooError(
                f"Lost the Dask scheduler at {self.address}. Run again once it is back"
            ) from error


class _Sent:
    """A value that Dask passes on without searching it for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> _Sent:
        return self


def _call(function: _Sent, shared: _Sent, part: _Sent) -> Any:
    return function.value(shared.value, part.value)
