"""Complete a knowledge base from facts and text. `__init__.pyi` lists the names, which load on first use."""

from kbzoo import _api

__version__ = "0.2.0"
__all__ = sorted(_api.MODULES)


def __getattr__(name: str) -> object:
    return globals().setdefault(name, _api.load(name))


def __dir__() -> list[str]:
    return __all__
