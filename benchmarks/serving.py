"""Time top-10 queries to a run's SavedModel in a graph session, alone and in batches.

Run it from the repository's root: python -m benchmarks.serving RUN
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np
import polars as pl

import kbzoo

if TYPE_CHECKING:
    from kbzoo.src.zoo.serving.servable import Servable

BATCH_SIZES = (32, 256)
CLIENTS = 2  # batches under way at once, as with Serving's batch threads
SECONDS = 3.0  # of calls for each figure


def held_out(version: Path) -> pl.DataFrame:
    return pl.read_parquet(version / "assets.extra/facts.parquet").filter(split="test")


def served_mrr(servable: Servable, facts: pl.DataFrame) -> float:
    """Filtered MRR from the answers alone, for an export that keeps known facts and lists every entity."""
    ranks = []
    for signature, slot in (("predict_objects", "object"), ("predict_subjects", "subject")):
        for batch in facts.iter_slices(64):
            out = servable(signature, batch.to_dict(as_series=False))
            for answer, ids, known in zip(batch[slot], out["ids"], out["known_ids"], strict=True):
                ahead = ids[: ids.tolist().index(answer.encode())]
                ranks.append(1 + len(set(ahead) - set(known)))
    return float(np.mean(1 / np.array(ranks)))


def call_seconds(servable: Servable, facts: pl.DataFrame, size: int) -> np.ndarray:
    """The time of each call with `size` queries, drawn anew for every call."""
    times: list[float] = []
    while sum(times[3:]) < SECONDS:
        batch = facts.sample(size, with_replacement=True, seed=len(times)).to_dict(as_series=False)
        start = time.perf_counter()
        servable("predict_objects", batch)
        times.append(time.perf_counter() - start)
    return np.array(times[3:])


@click.command(help=__doc__)
@click.argument("folder", metavar="RUN", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--inter-op", type=int, default=0, help="As Serving's --tensorflow_inter_op_parallelism.")
@click.option("--mrr", is_flag=True, help="Instead, compare the MRR of its answers with `evaluate`'s.")
def main(folder: Path, inter_op: int, mrr: bool) -> None:
    run, export = kbzoo.open_run(folder), kbzoo.export
    import tensorflow as tf

    from kbzoo.src.zoo.serving.servable import Servable

    with tempfile.TemporaryDirectory() as model_dir:
        start = time.perf_counter()
        version = export(run, to=model_dir, top=run.sizes.entities if mrr else 10, keep_known=mrr)
        click.echo(f"export, with reading the run  {time.perf_counter() - start:.1f} s")
        config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=inter_op, use_per_session_threads=True)
        servable, facts = Servable(version, config), held_out(version)
    click.echo(f"{run.sizes.entities:,} entities, dimension {run.settings.dimension}, ", nl=False)
    click.echo("with evidence" if run.pipeline.reranks else "without evidence")
    if mrr:
        click.echo(f"MRR of the SavedModel's answers  {served_mrr(servable, facts):.6f}")
        click.echo(f"MRR of evaluate                  {kbzoo.evaluate(run)['mrr']:.6f}")
        return
    median, slow = 1000 * np.percentile(call_seconds(servable, facts, 1), [50, 99])
    click.echo(f"one query    {median:.2f} ms (median), {slow:.2f} ms (99th percentile)")
    for size in BATCH_SIZES:
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = pool.map(call_seconds, [servable] * CLIENTS, [facts] * CLIENTS, [size] * CLIENTS)
            rate = sum(size / seconds.mean() for seconds in clients)
        click.echo(f"batches of {size:<4} {rate:,.0f} queries/s")


if __name__ == "__main__":
    main()
