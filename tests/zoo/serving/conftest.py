import pytest

import kbzoo
from kbzoo.src.zoo.serving.servable import Servable


@pytest.fixture(scope="session")
def example_version(example_run, tmp_path_factory):
    return kbzoo.export(example_run, to=tmp_path_factory.mktemp("exports") / "example")


@pytest.fixture(scope="session")
def served(example_version):
    return Servable(example_version)


@pytest.fixture(scope="session")
def quick_fit(tmp_path_factory):
    def fit(dataset, **settings):
        settings = {"evidence": False, "epochs": 8, "dimension": 32, **settings}
        return kbzoo.fit(dataset, out=tmp_path_factory.mktemp("runs") / "run", export=False, **settings)

    return fit


@pytest.fixture(scope="session")
def tiny_run(make_dataset, quick_fit):
    """Five entities, two relations, a rejected fact, and nothing held out, so no probabilities."""
    facts = [("a", "likes", "b"), ("b", "likes", "c"), ("c", "knows", "d"), ("d", "knows", "é")]
    names = [("a", "Ann"), ("a", "Boss"), ("b", "Boss")]
    return quick_fit(make_dataset(train=facts, rejected=[("a", "likes", "c")], names=names), epochs=1)


@pytest.fixture(scope="session")
def tiny_version(tiny_run, tmp_path_factory):
    return kbzoo.export(tiny_run, to=tmp_path_factory.mktemp("exports") / "tiny", top=100)
