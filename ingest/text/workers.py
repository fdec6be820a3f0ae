"""Reading shards in this process, in a pool or on a Dask cluster, with results in their order."""

import gc
import itertools
import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence

from kbzoo.src.ingest.cluster import Cluster, in_order
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.text.records import Passage
from kbzoo.src.ingest.text.shard import Shard, ShardReader

# Fewer shards than this are read sooner than a pool starts.
MIN_POOL_SHARDS = 4
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# loky restarts a worker, warning of a leak, once it has grown by 300 MB since its first task. One whose first
# shard was in the cache grows by a whole pipeline.
_ROOM_TO_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": "8e9"}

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


def _in_pool(reader: ShardReader, work: Work, workers: int) -> Iterator[Shard]:
    import loky

    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start, initargs=(reader, os.getpid()), env=_ONE_THREAD | _ROOM_TO_GROW
    )
    try:
        yield from in_order(lambda passages: pool.submit(_read, passages), work, lambda: workers)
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
    with Cluster(address) as cluster:
        yield from cluster.map(ShardReader.read, reader, work)
