"""A bar for a slow loop, which shows only on a terminal and is gone afterwards."""

from collections.abc import Iterable

from tqdm import tqdm


def with_bar[T](items: Iterable[T], doing: str) -> Iterable[T]:
    return tqdm(items, doing, leave=False, disable=None, unit=" parts", delay=1)
