"""The models by name."""

from collections.abc import Iterable, Mapping

from kbzoo.src.ingest.errors import KbzooError, did_you_mean
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.cake import CAKE
from kbzoo.src.zoo.models.complex import ComplEx
from kbzoo.src.zoo.models.conve import ConvE
from kbzoo.src.zoo.models.distmult import DistMult
from kbzoo.src.zoo.models.e import E
from kbzoo.src.zoo.models.f import F
from kbzoo.src.zoo.models.rotate import RotatE
from kbzoo.src.zoo.models.scorer import Prepared, Scorer
from kbzoo.src.zoo.models.sum import Sum
from kbzoo.src.zoo.models.transe import TransE
from kbzoo.src.zoo.models.transh import TransH
from kbzoo.src.zoo.models.tucker import TuckER
from kbzoo.src.zoo.settings import Settings

SCORERS: dict[str, type[Scorer]] = {
    "f": F,
    "e": E,
    "distmult": DistMult,
    "complex": ComplEx,
    "transe": TransE,
    "transh": TransH,
    "rotate": RotatE,
    "tucker": TuckER,
    "conve": ConvE,
    "cake": CAKE,
}


def register(name: str, scorer: type[Scorer]) -> None:
    """Make your own scorer available as `model=name`, in this process."""
    SCORERS[name.lower()] = scorer


def scorer_classes(model: str) -> list[type[Scorer]]:
    """The classes that a name such as `e+distmult` adds up."""
    try:
        return [SCORERS[name] for name in model.split("+")]
    except KeyError as error:
        raise KbzooError(
            f"unknown model {error} (your own needs kbzoo.register first): {did_you_mean(error.args[0], SCORERS)}"
        ) from None


def make_scorer(settings: Settings, sizes: Mapping[str, int]) -> Scorer:
    parts = [cls.from_settings(settings, sizes) for cls in scorer_classes(settings.model)]
    return parts[0] if len(parts) == 1 else Sum(parts)


def prepare(graph: Graph, text: Graph, settings: Settings) -> Prepared:
    """What the model, or all parts of a sum, work out before training."""
    return joined(cls.prepare(graph, text, settings) for cls in dict.fromkeys(scorer_classes(settings.model)))


def joined(parts: Iterable[Prepared]) -> Prepared:
    whole = Prepared({}, {})
    for part in parts:
        whole.sizes.update(part.sizes)
        whole.arrays.update(part.arrays)
    return whole
