"""AmpliGraph, which draws negatives for each fact and has no reciprocal relations."""

import numpy as np
import tensorflow as tf
from ampligraph.latent_features import ScoringBasedEmbeddingModel, regularizers

from benchmarks.peers.referee import SPLITS, Referee


def fit(referee: Referee) -> None:
    facts, settings = {split: referee.facts(split).astype(str) for split in SPLITS}, referee.settings
    model = ScoringBasedEmbeddingModel(settings["negatives"], settings["dimension"] // 2, "ComplEx")
    model.compile(
        tf.keras.optimizers.legacy.Adam(settings["rate"]),
        "multiclass_nll",
        entity_relation_regularizer=regularizers.get("LP", {"p": 3, "lambda": settings["l3"]}),
    )

    def table(count: int, labels: np.ndarray, kind: str) -> np.ndarray:
        """Zero for what training never saw."""
        rows, seen = np.zeros((count, settings["dimension"]), np.float32), np.unique(labels)
        rows[seen.astype(int)] = model.get_embeddings(seen, kind)
        return rows

    def tables() -> tuple[np.ndarray, np.ndarray]:
        real, imaginary = np.hsplit(table(referee.relations, facts["train"][:, 1], "r"), 2)
        relations = np.block([[real, imaginary], [real, -imaginary]])
        return table(referee.entities, facts["train"][:, ::2], "e"), relations

    def evaluate() -> None:
        model.evaluate(facts["test"], batch_size=100, use_filter=facts, verbose=False)

    def report(*_: object) -> None:
        model.is_fitted = True
        referee.after_epoch(tables, evaluate)

    reporting = tf.keras.callbacks.LambdaCallback(on_epoch_end=report)
    model.fit(facts["train"], settings["batch_size"], 10_000, verbose=False, callbacks=[reporting])


if __name__ == "__main__" and not (referee := Referee()).preparing:
    fit(referee)
