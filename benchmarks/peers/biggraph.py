"""PyTorch-BigGraph, with one worker to a core."""

import os
from typing import Any

import attr
import h5py
import numpy as np
from torchbiggraph.config import parse_config
from torchbiggraph.eval import do_eval
from torchbiggraph.filtered_eval import FilteredRankingEvaluator
from torchbiggraph.train_cpu import TrainingCoordinator

from benchmarks.peers.referee import SPLITS, Referee


def prepare(referee: Referee) -> None:
    (referee.folder / "entity_count_all_0.txt").write_text(str(referee.entities))
    (referee.folder / "dynamic_rel_count.txt").write_text(str(referee.relations))
    for split in SPLITS:
        (referee.folder / split).mkdir()
        with h5py.File(referee.folder / split / "edges_0_0.h5", "w") as file:
            file.attrs["format_version"] = 1
            file.update(dict(zip(("lhs", "rel", "rhs"), referee.facts(split).T, strict=True)))


def fit(referee: Referee) -> None:
    splits = [str(referee.folder / split) for split in SPLITS]
    config = parse_config(
        {
            "entity_path": str(referee.folder),
            "edge_paths": splits[:1],
            "checkpoint_path": str(referee.folder / "model"),
            "entities": {"all": {"num_partitions": 1}},
            "relations": [{"name": "all", "lhs": "all", "rhs": "all", "operator": "complex_diagonal"}],
            "dynamic_relations": True,
            "global_emb": False,
            "comparator": "dot",
            "loss_fn": "softmax",
            "eval_fraction": 0,
            "num_epochs": 10_000,
            "workers": os.cpu_count(),
            **referee.settings,
        }
    )

    def evaluate() -> None:
        everyone = [attr.evolve(relation, all_negs=True) for relation in config.relations]
        test = attr.evolve(
            config, edge_paths=splits[2:], relations=everyone, num_uniform_negs=0, batch_size=256
        )
        do_eval(test, evaluator=FilteredRankingEvaluator(test, splits))

    class Coordinator(TrainingCoordinator):
        def tables(self) -> tuple[np.ndarray, np.ndarray]:
            sides = self.model.lhs_operators[0], self.model.rhs_operators[0]
            relations = np.block([[side.real.detach().numpy(), side.imag.detach().numpy()] for side in sides])
            return self.checkpoint_manager.read("all", 0)[0].numpy(), relations

        def _maybe_write_checkpoint(self, *position: Any) -> None:
            super()._maybe_write_checkpoint(*position)
            referee.after_epoch(self.tables, evaluate)

    Coordinator(config).train()


if __name__ == "__main__":
    referee = Referee()
    (prepare if referee.preparing else fit)(referee)
