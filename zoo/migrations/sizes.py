"""The sizes in the manifest of a run in format 1."""

from collections.abc import Mapping

from kbzoo.src.zoo.settings import Sizes


def sizes_of_format_1(stored: Mapping[str, int]) -> Sizes:
    """Format 1 listed the sizes of F's and CAKE's tables for every model."""
    scorer = {name: stored[name] for name in ("pairs", "contexts") if stored[name]}
    return Sizes(stored["entities"], stored["relations"], stored["words"], scorer)
