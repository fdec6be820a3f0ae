"""The feature sources by name."""

from kbzoo.src.zoo.ranking.features.domains import Domains
from kbzoo.src.zoo.ranking.features.graph_paths import GraphPaths
from kbzoo.src.zoo.ranking.features.reading import Reading
from kbzoo.src.zoo.ranking.features.sentences import Sentences
from kbzoo.src.zoo.ranking.features.source import FeatureSource

SOURCES: dict[str, type[FeatureSource]] = {
    "domains": Domains,
    "sentences": Sentences,
    "reader": Reading,
    "graph": GraphPaths,
}
