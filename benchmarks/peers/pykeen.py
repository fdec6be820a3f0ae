"""PyKEEN, with reciprocal relations and each question scored against all entities."""

from typing import Any

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.training import LCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback
from pykeen.triples import CoreTriplesFactory

from benchmarks.peers.referee import SPLITS, Referee


def fit(referee: Referee) -> None:
    train, valid, test = (torch.from_numpy(referee.facts(split)) for split in SPLITS)
    factory = CoreTriplesFactory(train, referee.entities, referee.relations, create_inverse_triples=True)
    settings, start = referee.settings, lambda weights: torch.nn.init.normal_(weights, std=1e-2)
    model = ComplEx(
        triples_factory=factory,
        embedding_dim=settings["dimension"] // 2,
        entity_initializer=start,
        relation_initializer=start,
        regularizer_kwargs={"weight": settings["l3"], "p": 3.0, "normalize": False},
        loss="crossentropy",
        random_seed=0,
    )

    def tables() -> tuple[np.ndarray, np.ndarray]:
        both = model.entity_representations[0], model.relation_representations[0]
        entities, relations = (np.hstack([(z := table().detach().numpy()).real, z.imag]) for table in both)
        return entities, np.concatenate([relations[::2], relations[1::2]])

    def evaluate() -> None:
        RankBasedEvaluator().evaluate(
            model, test, batch_size=256, additional_filter_triples=[train, valid], use_tqdm=False
        )

    class Reporting(TrainingCallback):
        def post_epoch(self, *_: Any, **__: Any) -> None:
            referee.after_epoch(tables, evaluate)

    optimizer = torch.optim.Adagrad(model.get_grad_params(), settings["rate"])
    LCWATrainingLoop(model=model, triples_factory=factory, optimizer=optimizer).train(
        factory, 10_000, settings["batch_size"], use_tqdm=False, callbacks=Reporting()
    )


if __name__ == "__main__" and not (referee := Referee()).preparing:
    fit(referee)
