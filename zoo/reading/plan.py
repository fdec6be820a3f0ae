"""How much work a fit may do. It follows from sizes and not from a clock, so a fit can be repeated."""

from dataclasses import dataclass

import tensorflow as tf

from kbzoo.src.zoo.reading.encoder import TextEncoder
from kbzoo.src.zoo.reading.examples import FOLDS
from kbzoo.src.zoo.reading.text_tables import TextTables

DEFAULT_SECONDS = 80.0
MAX_ENCODING_SECONDS = 300.0  # without a budget. That is about 20 MB of text on two cores.
CPU_SPEED, GPU_SPEED = 1.2e11, 4e12  # floating-point operations a second, on two cores and on a modest card
CHARACTERS_PER_PIECE = 4.5
EXAMPLE_COST, INSTANCE_COST = 1.0e7, 4e6  # operations for a head to learn from one, and to score one
MIN_EXAMPLES = 40_000
MAX_REACH = 64
LEAST_LINK = 0.2  # in a text too long to encode, where most pairs have a more doubtful one
MAX_TUNING_EPOCHS = 4


@dataclass(frozen=True)
class Plan:
    """The sizes of a fit.

    Attributes:
        depth: how many of the encoder's blocks are run. With none, a word piece's state is its embedding.
        reach: how many mentions apart a pair may be, across sentences.
        least_link: the least product of the linker's confidences in a pair's mentions.
        examples: the most that each head learns from, repeats included.
        tuning_epochs: passes over the text that fine-tune each head's own copy of the encoder.
    """

    depth: int
    reach: int
    least_link: float
    examples: int
    tuning_epochs: int


def make_plan(text: TextTables, encoder: TextEncoder, seconds: float | None) -> Plan:
    """Fit the work into `seconds`, as far as reading all of `text` allows.

    With None, the budget is `DEFAULT_SECONDS` and only a GPU fine-tunes.
    """
    has_gpu = bool(tf.config.get_visible_devices("GPU"))
    speed = GPU_SPEED if has_gpu else CPU_SPEED
    work = (DEFAULT_SECONDS if seconds is None else seconds) * speed
    pieces = text.sentences["text"].str.len_chars().to_numpy().sum() / CHARACTERS_PER_PIECE
    block_cost = max(pieces, 1) * 28 * encoder.width**2
    # A sentence encoder's last third says little about single words. Each depth has its own cache, so there
    # are only two.
    depth = max(round(2 * encoder.depth / 3), 1)
    if depth * block_cost > 0.65 * work:
        depth = max(depth // 2, 1)
    if depth * block_cost > (MAX_ENCODING_SECONDS if seconds is None else seconds) * speed:
        depth = 0
    mention_cost = max(len(text.mentions), 1) * INSTANCE_COST
    reach = int(min(max(0.3 * work / mention_cost, 4), MAX_REACH))
    left = work - depth * block_cost - reach * mention_cost / 2
    # Each fold reads the text once more when tuned, and an epoch costs about three readings.
    epochs = depth and int(min((0.8 * left / (FOLDS * depth * block_cost) - 1) / 3, MAX_TUNING_EPOCHS))
    may_tune = has_gpu or seconds is not None
    return Plan(
        depth,
        reach,
        0.0 if depth else LEAST_LINK,
        max(int(left / FOLDS / EXAMPLE_COST), MIN_EXAMPLES),
        max(epochs, 0) * may_tune,
    )
