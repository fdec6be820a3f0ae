"""Loads a public name, and gives each public function its full signature and a check of its keywords."""

import ast
import functools
import inspect
from annotationlib import Format
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, Unpack, get_args, get_origin, get_type_hints

from kbzoo.src.ingest.errors import KbzooError, did_you_mean
from kbzoo.src.zoo import runtime

MODULES = {
    alias.name: str(line.module)
    for line in ast.parse(Path(__file__).with_name("__init__.pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}


def load(name: str) -> Any:
    if name not in MODULES:
        raise AttributeError(f"kbzoo has no {name!r}: {did_you_mean(name, MODULES)}", name=None)
    uses_keras = MODULES[name].startswith("kbzoo.src.zoo.")
    if uses_keras:
        runtime.import_tensorflow()
    value = getattr(import_module(MODULES[name]), name)
    if not inspect.isfunction(value):
        return value
    return _checked(value, runtime.float32_layers if uses_keras else nullcontext)


def _checked(
    function: Callable[..., Any], scope: Callable[[], AbstractContextManager[Any]]
) -> Callable[..., Any]:
    # Some annotations name modules that only a type checker imports.
    signature = _spelt_out(inspect.signature(function, annotation_format=Format.FORWARDREF))
    kinds = {name: parameter.kind for name, parameter in signature.parameters.items()}
    keywords = [name for name, kind in kinds.items() if kind != inspect.Parameter.VAR_POSITIONAL]

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        unknown = [name for name in kwargs if name not in keywords]
        if unknown and inspect.Parameter.VAR_KEYWORD not in kinds.values():
            advice = did_you_mean(unknown[0], keywords)
            raise KbzooError(f"{function.__name__} has no option {unknown[0]!r}: {advice}")
        with scope():
            return function(*args, **kwargs)

    public.__signature__ = signature  # type: ignore[attr-defined]
    public.__module__ = "kbzoo"  # where pickle will look for it
    return public


def _spelt_out(signature: inspect.Signature) -> inspect.Signature:
    """`signature` with the keys of `**options: Unpack[SomeTypedDict]` as keywords, for `help` to show."""
    parameters = list(signature.parameters.values())
    if parameters and get_origin(parameters[-1].annotation) is Unpack:
        (options,) = get_args(parameters.pop().annotation)
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in get_type_hints(options).items()
        ]
    return signature.replace(parameters=parameters)
