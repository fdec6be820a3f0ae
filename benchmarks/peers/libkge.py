"""LibKGE, with reciprocal relations and one set of negatives for each batch."""

import numpy as np
import yaml
from kge import Config, Dataset
from kge.job import EvaluationJob, Job

from benchmarks.peers.referee import SPLITS, Referee


def prepare(referee: Referee) -> None:
    for split in SPLITS:
        np.savetxt(referee.folder / f"{split}.del", referee.facts(split), "%d", "\t")
    for kind, count in (("entity", referee.entities), ("relation", referee.relations)):
        (referee.folder / f"{kind}_ids.del").write_text("".join(f"{row}\t{row}\n" for row in range(count)))
    sizes = {"name": "race", "num_entities": referee.entities, "num_relations": referee.relations}
    (referee.folder / "dataset.yaml").write_text(yaml.safe_dump({"dataset": sizes}))


def fit(referee: Referee) -> None:
    config = Config(str(referee.folder / "model"))
    config.load_options({"model": "reciprocal_relations_model", "import": ["complex"]})
    config.load_options(
        {
            "reciprocal_relations_model.base_model.type": "complex",
            "job.device": "cpu",
            "console.quiet": True,
            "train.type": "negative_sampling",
            "train.max_epochs": 10_000,
            "train.checkpoint.every": 0,
            "valid.every": 0,
            "negative_sampling.shared": True,
            "negative_sampling.implementation": "batch",
            "eval.split": "test",
            "eval.batch_size": 256,
            **referee.settings,
        }
    )
    config.init_folder()
    dataset = Dataset.create(config, folder=str(referee.folder))
    job = Job.create(config, dataset)

    def tables() -> tuple[np.ndarray, np.ndarray]:
        embedders = job.model.get_s_embedder(), job.model.get_p_embedder()
        entities, relations = (embedder._embeddings.weight.detach().numpy() for embedder in embedders)
        return entities, relations

    def evaluate() -> None:
        EvaluationJob.create(config, dataset, model=job.model).run()

    job.post_epoch_hooks.append(lambda _: referee.after_epoch(tables, evaluate))
    job.run()


if __name__ == "__main__":
    referee = Referee()
    (prepare if referee.preparing else fit)(referee)
