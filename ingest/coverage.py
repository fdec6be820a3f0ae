"""How much of the graph the text speaks of."""

from typing import Any

import polars as pl

from kbzoo.src.ingest.text_tables import NumberedText, pair_key

_COMMONEST = 10


def coverage(text: NumberedText, train: pl.DataFrame, entities: int) -> dict[str, Any]:
    pairs = text.triples.select(pair_key().unique())["pair"]
    by_path = text.commonest()
    return {
        "entities_in_paths": int(text.mentions(entities).sum()),
        "train_facts_with_path": train.select(pair_key().is_in(pairs.implode()).sum()).item(),
        "commonest_paths": [
            {"path": text.paths[path], "pairs": count} for path, count in by_path.head(_COMMONEST).iter_rows()
        ],
    }


def why_nothing_links(entities: pl.DataFrame, documents: int, entities_found: int) -> str:
    """The likely cause of documents that yield no path."""
    if not documents:
        return "the document files are empty"
    if entities_found > 1:
        return f"{entities_found:,} entities were found, but no sentence relates two of them"
    unnamed = entities.filter(pl.col("id") == pl.col("name"))
    if 2 * unnamed.height > entities.height:
        return (
            f"most entities have no name, so the text was searched for ids such as {unnamed['id'][0]!r}. "
            "Give their names in a names file or with --names"
        )
    if entities.is_empty():
        return "no named entities were recognised. Give facts, or a --pipeline for the text's language"
    return (
        f"the text does not spell names such as {entities['name'][0]!r}. "
        "Add the spellings that it uses as aliases in the names file"
    )
