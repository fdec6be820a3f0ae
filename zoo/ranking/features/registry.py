"""The feature sources by name."""

from kbzoo.src.zoo.ranking.features.associations import Associations
from kbzoo.src.zoo.ranking.features.descriptions import Descriptions
from kbzoo.src.zoo.ranking.features.domains import Domains
from kbzoo.src.zoo.ranking.features.graph_paths import GraphPaths
from kbzoo.src.zoo.ranking.features.long_paths import LongPaths
from kbzoo.src.zoo.ranking.features.newcomers import Newcomers
from kbzoo.src.zoo.ranking.features.reading import Reading
from kbzoo.src.zoo.ranking.features.sentences import Sentences
from kbzoo.src.zoo.ranking.features.source import FeatureSource
from kbzoo.src.zoo.ranking.features.types import Types

SOURCES: dict[str, type[FeatureSource]] = {
    "domains": Domains,
    "types": Types,
    "newcomers": Newcomers,
    "descriptions": Descriptions,
    "sentences": Sentences,
    "reader": Reading,
    "graph": GraphPaths,
    "long_paths": LongPaths,
    "associations": Associations,
}
