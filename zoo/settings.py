"""Everything that decides a fit. A run records the values it used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypedDict, get_args, get_origin

from annotated_types import Ge, Gt, Lt, MultipleOf

from kbzoo.src.ingest.errors import KbzooError, did_you_mean

MAX_TABLE = 130_000_000  # the most floats that a preset puts in one table


@dataclass(frozen=True)
class Settings:
    """The values that a fit used. docs/models.md says what each means, and how the presets choose it."""

    model: str = "complex"
    preset: str = "tuned"
    text: str = "none"
    tau: float = 1.0
    evidence: bool = True
    text_evidence: bool = True
    graph_evidence: bool = True
    walks: int = 0
    learn_from_valid: bool = False
    encoder: str = "none"
    description_encoder: str = "none"
    target: Sequence[str] = ()
    seed: int = 0
    epochs: int | None = None
    time: float | None = None
    patience: int = 4
    # The model
    dimension: int = 512
    reciprocal: bool = True
    scale: float = 1e-3
    word_dimension: int = 50
    filters: int = 0
    contexts: int | str = 32
    slope: float = 0.0
    radius: float = 0.0
    e_pace: float = 1.0
    # The batches
    batch_size: int = 1024
    answers: int = 4
    negatives: int = 1024
    negative_power: float = 0.5
    self_negative: bool = False
    # The loss and its descent
    learning_rate: float = 0.3
    damping: float = 0.0
    n3: float = 0.0
    l2: float = 0.0
    relation_weight: float = 0.0
    kappa: float | None = None
    mixed_precision: bool = False


@dataclass(frozen=True)
class Sizes:
    """What the data, and not the user, decides about a model's shape."""

    entities: int
    relations: int
    words: int = 0  # rows of the path encoder's table
    scorer: dict[str, int] = field(default_factory=dict)  # the sizes of the model's own tables


Count = Annotated[int, Gt(0)]
Positive = Annotated[float, Gt(0)]
Weight = Annotated[float, Ge(0)]


class UntimedOverrides(TypedDict, total=False):
    """What a user may give for each of `Settings` but `time`, which `tune` takes for the whole search."""

    model: str
    preset: Literal["tuned", "paper"]
    text: Literal["conv", "basic", "none"]
    tau: Weight
    evidence: bool
    text_evidence: bool
    graph_evidence: bool
    walks: Annotated[int, Ge(0), Lt(1025)]
    learn_from_valid: bool
    encoder: str
    description_encoder: str
    target: str | Sequence[str]
    seed: Annotated[int, Ge(0), Lt(2**31)]
    epochs: Count
    patience: Count
    dimension: Annotated[Count, MultipleOf(2)]
    reciprocal: bool
    scale: Positive
    word_dimension: Count
    filters: Annotated[int, Ge(0)]
    contexts: Count | Literal["hdp", "uniform"]
    slope: Weight
    radius: Weight
    e_pace: Positive
    batch_size: Count
    answers: Count
    negatives: Count
    negative_power: Weight
    self_negative: bool
    learning_rate: Positive
    damping: Weight
    n3: Weight
    l2: Weight
    relation_weight: Weight
    kappa: Weight
    mixed_precision: bool


class Overrides(UntimedOverrides, total=False):
    time: Positive


def checked(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The user's settings without those left unset, or an error that names the first bad one."""
    import pydantic  # only a fit needs it, and it takes a tenth of a second

    types = Overrides.__annotations__
    strictly = pydantic.ConfigDict(strict=True, allow_inf_nan=False)
    given = {}
    for name, value in overrides.items():
        if name not in types:
            raise KbzooError(f"unknown setting {name!r}: {did_you_mean(name, types)}")
        if value is None:
            continue
        value = value.item() if getattr(value, "shape", None) == () else value  # a NumPy scalar
        try:
            given[name] = pydantic.TypeAdapter(types[name], config=strictly).validate_python(value)
        except pydantic.ValidationError as error:
            if get_origin(types[name]) is Literal:
                raise KbzooError(
                    f"{name} cannot be {value!r}: {did_you_mean(value, get_args(types[name]))}"
                ) from None
            wanted = " or ".join(
                problem["msg"].removeprefix("Input should be ") for problem in error.errors()
            )
            raise KbzooError(f"{name} must be {wanted}, not {value!r}") from None
    if "epochs" in given and "time" in given:
        raise KbzooError("give epochs or time, not both")
    if target := given.pop("target", None):
        given["target"] = [target] if isinstance(target, str) else list(target)
    if "model" in given:
        given["model"] = given["model"].lower().replace(" ", "")
    return given


def check_top(top: int) -> None:
    if top < 1:
        raise KbzooError(f"top must be at least 1, not {top}")
