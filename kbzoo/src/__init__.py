"""The implementation, which is not a public interface. The repository keeps it in `ingest/` and `zoo/`."""

from pathlib import Path

# A wheel holds the two packages here, and a clone links to them. Git on Windows writes links as plain files.
if not Path(__file__).with_name("zoo").is_dir():
    __path__.append(str(Path(__file__).parents[2]))
