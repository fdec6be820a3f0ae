"""Tables as text that a spreadsheet may open."""

import polars as pl


def delimited(frame: pl.DataFrame, separator: str) -> str:
    """CSV or TSV with a header. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = pl.col(pl.String)
    formula = text.str.contains(r"^[=+\-@\t\r]") & text.cast(pl.Float64, strict=False).is_null()
    guarded = frame.with_columns(pl.when(formula).then("'" + text).otherwise(text).name.keep())
    return guarded.write_csv(separator=separator, float_precision=4)
