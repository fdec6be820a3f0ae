"""Fitting the reader to a KB and its documents."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from kbzoo.src.ingest.progress import with_bar
from kbzoo.src.zoo.reading.classes import Vocabulary
from kbzoo.src.zoo.reading.encoder import TextEncoder, TunableEncoder
from kbzoo.src.zoo.reading.examples import FOLDS, sample_examples, sample_passages
from kbzoo.src.zoo.reading.features import Features, InputBuilder
from kbzoo.src.zoo.reading.fine_tuning import FineTuner
from kbzoo.src.zoo.reading.head import Head
from kbzoo.src.zoo.reading.instances import Chunk, chunks
from kbzoo.src.zoo.reading.name_matching import guess_facts
from kbzoo.src.zoo.reading.plan import make_plan
from kbzoo.src.zoo.reading.pooling import mention_pieces
from kbzoo.src.zoo.reading.reader import READINGS, Reader, ReaderSettings
from kbzoo.src.zoo.reading.stance import fit_stance
from kbzoo.src.zoo.reading.states import Projection, Windows
from kbzoo.src.zoo.reading.text_tables import TextTables
from kbzoo.src.zoo.reading.training import HeadTrainer, Lessons
from kbzoo.src.zoo.runtime import float32_layers, set_xla_flags

SAMPLE_PIECES = 15_000  # that the projection is fitted to


@float32_layers()
def fit_reader(
    text: TextTables,
    facts: np.ndarray,
    relation_names: Sequence[Sequence[str]],
    encoder: TextEncoder,
    *,
    false_facts: np.ndarray | None = None,
    seed: int = 0,
    seconds: float | None = None,
) -> tuple[Reader, pl.DataFrame]:
    """Learn to read from the KB's facts, and read `text`.

    Args:
        text: the documents.
        facts: `[n, 3]` subjects, relations and objects that are true. There may be none.
        relation_names: each relation's name, and then its aliases.
        encoder: the pretrained model.
        false_facts: `[n, 3]` facts that are known to be false.
        seed: for all that is random.
        seconds: about how long to take, on two cores or a GPU. Time to spare goes into fine-tuning. By
            default it is `plan.DEFAULT_SECONDS` at most, and only a GPU fine-tunes.

    Returns:
        The reader, and what `Reader.read` gives for `text`.
    """
    set_xla_flags()
    plan = make_plan(text, encoder, seconds)
    if not plan.depth:
        logging.getLogger("kbzoo").info(
            "There is no time to encode this much text, so words are read out of context and doubtful links "
            "are passed over. A long --time avoids that"
        )
    whole, text = text, sample_passages(text, facts, seed)
    parts = list(chunks(text, plan.reach, plan.least_link)) if relation_names else []
    vocabulary = Vocabulary.of(text)
    checkpoint = encoder.checkpoint
    settings = ReaderSettings(
        len(relation_names),
        plan.reach,
        plan.least_link,
        vocabulary.words,
        vocabulary.labels,
        checkpoint.name,
        checkpoint.fingerprint,
    )
    if not parts:
        return Reader(settings, {}), pl.DataFrame(schema=READINGS)
    projection = Projection.fit(encoder, _sample_windows(encoder, parts), plan.depth)
    builder = InputBuilder(vocabulary, encoder, projection)
    names = [name for names in relation_names for name in names]
    largest = max(parts, key=lambda chunk: len(chunk.sentences))
    weights = {
        "stance": fit_stance(encoder, projection, largest, names, seed).get_weights(),
        "projection": [projection.matrix, projection.offset, np.array(projection.layers)],
    }

    false_facts = facts[:0] if false_facts is None else false_facts
    guesses = guess_facts(text, parts, relation_names, encoder)
    examples = sample_examples(text, parts, facts, false_facts, guesses, len(relation_names))
    taught = examples.by_chunk(parts)
    if not taught:
        return Reader(settings, {}), pl.DataFrame(schema=READINGS)
    features = Features.joined(
        [builder.features(c, text.paths, builder.encode(c, text.paths)) for c in with_bar(taught, "Encoding")]
    )
    head = Head(len(relation_names), len(vocabulary.words), builder.dimensions, seed)
    trainer = HeadTrainer(head, seed)
    tuner = None
    if plan.tuning_epochs:
        tuner = FineTuner(TunableEncoder(checkpoint.name), projection, head, examples, taught, text.paths)
    for fold in with_bar(range(FOLDS), "Learning to read"):
        lessons = Lessons(examples, fold, np.random.default_rng([seed, fold]))
        trainer.train(features, lessons, plan.examples)
        if tuner:
            tuner.tune(features, lessons, plan.tuning_epochs)
            weights[f"encoder{fold}"] = [variable.numpy() for variable in tuner.variables]
        weights[f"head{fold}"] = head.get_weights()
    reader = Reader(settings, weights, encoder)
    return reader, reader.read_chunks(text, parts) if text is whole else reader.read(whole)


def _sample_windows(encoder: TextEncoder, parts: list[Chunk]) -> list[np.ndarray]:
    """Windows with a mention, from all through the text."""
    sample = []
    chosen = parts[:: len(parts) // 5 + 1]
    for chunk in chosen:
        windows = Windows.of(encoder, chunk.sentences)
        ids, pieces = windows.around(
            mention_pieces(chunk, windows.pieces)[:, 0].clip(max=len(windows.pieces.ids) - 1)
        )
        sample += ids[:: len(pieces) * len(chosen) // SAMPLE_PIECES + 1]
    return sample
