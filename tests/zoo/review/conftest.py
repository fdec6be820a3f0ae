import pytest

import kbzoo

BORN = "[XXX]:<-nsubjpass>:born:<prep>:in:<pobj>:[YYY]"


@pytest.fixture(scope="package")
def untidy_run(make_dataset, tmp_path_factory):
    """CAKE without reranking."""
    people = range(40)
    facts = [(f"p{i}", "born_in", f"town{i % 4}") for i in people if i > 1]
    facts += [(f"p{i}", "born_on", 1900 + i % 4) for i in people if i > 1]
    facts += [(f"p{i}", "likes", f"dish{(i + j) % 8}") for i in people for j in range(3)]
    facts += [(f"p{i}", "parent_of", f"p{i + 20}") for i in range(20)]
    facts += [(f"p{i + 20}", "child_of", f"p{i}") for i in range(1, 20)]
    dated = "[XXX]:<-nsubjpass>:born:<npadvmod>:[YYY]"
    paths = [(f"p{i}", BORN, f"town{i % 4}", 1) for i in people] + [("p5", BORN, "town2", 1)]
    paths += [(f"p{i}", dated, 1900 + i % 4, 1) for i in people if i != 1]
    dataset = make_dataset(
        train=facts[3:],
        valid=facts[:3],
        paths=paths,
        rejected=[("p1", "born_in", "town1")],
        valid_negatives=[("p0", "likes", "dish3")],
        test_negatives=[("p0", "likes", "dish7")],
    )
    out = tmp_path_factory.mktemp("untidy") / "run"
    return kbzoo.fit(dataset, out=out, export=False, model="cake", contexts=3, evidence=False, epochs=15)
