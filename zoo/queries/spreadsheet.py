"""Tables as text that a spreadsheet may open, and that `ingest` reads back as the same values."""

import polars as pl

# Invisible, and stripped by `ingest`. The customary apostrophe would come back as part of the id.
WORD_JOINER = "\u2060"
_NUMBER = r"^[+-][0-9]+(\.[0-9]+)?$"


def delimited(frame: pl.DataFrame, separator: str) -> str:
    """CSV or TSV with a header. Text that a spreadsheet would run as a formula, or that `ingest`
    would take for a comment, starts with `WORD_JOINER`.
    """
    text = pl.col(pl.String)
    formula = text.str.contains(r"^\s*[=+\-@#]") & ~text.str.contains(_NUMBER)
    guarded = frame.with_columns(pl.when(formula).then(WORD_JOINER + text).otherwise(text).name.keep())
    if separator != "\t":
        return guarded.write_csv(separator=separator, float_precision=4)
    # To `ingest`, quotes in TSV are part of the value unless all text has them.
    awkward = any(column.str.contains(r'^"|[\t\r\n]').any() for column in guarded.select(text))
    return guarded.write_csv(
        separator=separator, float_precision=4, quote_style="non_numeric" if awkward else "never"
    )
