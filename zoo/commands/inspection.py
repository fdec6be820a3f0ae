from pathlib import Path

import click

from kbzoo.src.ingest.console import json_option, print_json, printable
from kbzoo.src.zoo.commands.display import PATH, print_table, run_argument

_TOP = click.IntRange(min=1)


@click.command("embeddings")
@run_argument
@click.option("--out", type=PATH, metavar="FILE", help="A new Parquet file. [default: embeddings.parquet]")
@click.option("--projector", type=PATH, metavar="DIR", help="A new folder for TensorBoard's projector.")
@click.option(
    "--neighbours", "--neighbors", "entity", metavar="ENTITY", help="List its nearest entities instead."
)
@click.option("--top", type=_TOP, default=10, show_default=True, help="Neighbours to list.")
@json_option
def embeddings_command(
    run: Path | None, out: Path | None, projector: Path | None, entity: str | None, top: int, as_json: bool
) -> None:
    """Write the entities' vectors with their names, or list an entity's neighbours."""
    import kbzoo

    if entity is not None:
        if out or projector:
            raise click.UsageError("--neighbours prints a list, and takes neither --out nor --projector")
        nearest = kbzoo.neighbours(run, entity=entity, top=top)
        if as_json:
            print_json(nearest.to_dicts())
        else:
            print_table(nearest.columns, nearest.rows())
        return
    out = out or (None if projector else Path("embeddings.parquet"))
    table = kbzoo.embeddings(run, out=out, projector=projector)
    written = [str(target) for target in (out, projector) if target]
    if as_json:
        print_json({"entities": len(table), "dimension": len(table["vector"][0]), "paths": written})
    else:
        click.echo(printable(f"Wrote {len(table):,} vectors to {' and '.join(written)}"))


@click.command("contexts")
@run_argument
@click.option("--top", type=_TOP, default=8, show_default=True, help="Entities and relations for each.")
@json_option
def contexts_command(run: Path | None, top: int, as_json: bool) -> None:
    """Show each of CAKE's contexts: its weight, and its top entities and relations."""
    import kbzoo

    contexts = kbzoo.contexts(run, top=top).to_dicts()
    if as_json:
        print_json(contexts)
        return
    for context in contexts:
        click.echo("Context {context}, weight {weight:.3f}".format(**context))
        for kind in ("entities", "relations"):
            click.echo(printable(f"  {kind + ':':11}" + " ".join("; ".join(context[kind]).split())))


@click.command("paths")
@run_argument
@click.option("--top", type=_TOP, default=5, show_default=True, help="Paths for each relation.")
@click.option("--relation", multiple=True, help="Only this relation, by id or name. May be repeated.")
@json_option
def paths_command(run: Path | None, top: int, relation: tuple[str, ...], as_json: bool) -> None:
    """List the paths that best signal each relation, or clusters of paths if the facts come from text."""
    import kbzoo

    paths = kbzoo.paths(run, top=top, relation=relation)
    if as_json:
        print_json(paths.to_dicts())
    else:
        columns = ("reading", "share", "pairs", "path")
        print_table(("relation", *columns), paths.select("relation_name", *columns).rows())


@click.command("rules")
@run_argument
@click.option("--top", type=_TOP, default=3, show_default=True, help="Rules of each kind for each relation.")
@click.option("--relation", multiple=True, help="Only this relation, by id or name. May be repeated.")
@json_option
def rules_command(run: Path | None, top: int, relation: tuple[str, ...], as_json: bool) -> None:
    """List the rules that the run learned from the graph, with their support and confidence."""
    import kbzoo

    rules = kbzoo.rules(run, top=top, relation=relation)
    if as_json:
        print_json(rules.to_dicts())
    else:
        columns = ("kind", "support", "confidence", "rule")
        print_table(columns, rules.select(columns).rows())


@click.command("report")
@click.argument("runs", type=PATH, nargs=-1, metavar="[RUN]...")
@click.option("--out", type=PATH, metavar="FILE", default="report.html", show_default=True)
@click.option("--top", type=_TOP, default=25, show_default=True, help="New facts to show.")
@json_option
def report_command(runs: tuple[Path, ...], out: Path, top: int, as_json: bool) -> None:
    """Write one self-contained HTML page on a run, or on several side by side. RUN defaults to the newest."""
    import kbzoo

    page = kbzoo.report(*runs, out=out, top=top)
    if as_json:
        print_json({"path": str(page)})
    else:
        click.echo(printable(f"Wrote {page}"))
