"""Reading shards in this process, in a pool or on a Dask cluster, with results in their order."""

import gc
import itertools
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.text.records import Passage
from kbzoo.src.ingest.text.shard import Shard, ShardReader

# Fewer shards than this are read sooner than a pool starts.
MIN_POOL_SHARDS = 4
CONNECT_SECONDS = 20
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# loky restarts a worker, warning of a leak, once it has grown by 300 MB since its first task. One whose first
# shard was in the cache grows by a whole pipeline.
_ROOM_TO_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": "8e9"}

logger = logging.getLogger("kbzoo")

Work = Iterable[Sequence[Passage]]
_reader: ShardReader


def read_shards(
    reader: ShardReader, work: Work, workers: int | None, scheduler: str | None
) -> Iterator[Shard]:
    """Each shard's result. Only a few shards per worker are held at a time."""
    if scheduler:
        return _on_cluster(reader, work, scheduler)
    import loky

    work, workers = iter(work), workers or loky.cpu_count()
    opening = list(itertools.islice(work, max(workers, MIN_POOL_SHARDS)))
    work = itertools.chain(opening, work)
    if workers == 1 or len(opening) < MIN_POOL_SHARDS:
        return map(reader.read, work)
    return _in_pool(reader, work, min(workers, len(opening)))


def _in_order(
    submit: Callable[[Sequence[Passage]], Any], work: Work, ahead: Callable[[], int]
) -> Iterator[Shard]:
    futures: deque[Any] = deque()
    for passages in work:
        futures.append(submit(passages))
        if len(futures) > ahead():
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


def _in_pool(reader: ShardReader, work: Work, workers: int) -> Iterator[Shard]:
    import loky

    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start, initargs=(reader, os.getpid()), env=_ONE_THREAD | _ROOM_TO_GROW
    )
    try:
        yield from _in_order(lambda passages: pool.submit(_read, passages), work, lambda: 4 * workers)
    except loky.BrokenProcessPool as error:
        raise KbzooError(
            "A parsing process died, perhaps for lack of memory. Its finished parses are kept: "
            "run again, with fewer --workers."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _start(reader: ShardReader, parent: int) -> None:
    global _reader
    _reader = reader
    gc.set_threshold(50_000)  # a worker makes many small objects and hardly any cycles
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """Leave no worker behind when the ingest is killed."""
    import psutil

    while psutil.pid_exists(parent) and (os.name == "nt" or os.getppid() == parent):
        time.sleep(1)
    os._exit(1)


def _read(passages: Sequence[Passage]) -> Shard:
    return _reader.read(passages)


def _on_cluster(reader: ShardReader, work: Work, address: str) -> Iterator[Shard]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise KbzooError(
            '--scheduler needs Dask. In a clone of kbzoo, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise KbzooError(f"No Dask scheduler answers at {address}: {error}") from error
    # The error below says the same as this line of Dask's.
    logging.getLogger("distributed.client").addFilter(lambda line: "Failed to reconnect" not in str(line.msg))
    with client:
        try:
            if not client.nthreads():
                logger.info("Waiting for a worker to join %s", address)
            # As a task, unlike scattered data, the reader outlives the workers that hold it.
            sent = client.submit(_Sent(reader), pure=False)
            yield from _in_order(
                lambda passages: client.submit(_read_sent, sent, _Sent(passages), pure=False),
                work,
                lambda: 4 * max(sum(client.nthreads().values()), 1),
            )
        except KilledWorker as error:
            raise KbzooError(f"The workers of {address} keep dying, perhaps for lack of memory") from error
        except Exception as error:  # which one Dask raises depends on the call that the loss interrupts
            if client.status == "running" and not isinstance(error, CommClosedError):
                raise
            raise KbzooError(f"Lost the Dask scheduler at {address}. Run again once it is back") from error


class _Sent:
    """A value that Dask passes on without searching it for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> _Sent:
        return self


def _read_sent(reader: _Sent, passages: _Sent) -> Shard:
    return ShardReader.read(reader.value, passages.value)
