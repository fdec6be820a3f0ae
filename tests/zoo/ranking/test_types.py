import numpy as np
import polars as pl
import pytest

import kbzoo
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.ranking.features.source import Observations
from kbzoo.src.zoo.ranking.features.types import Types
from kbzoo.src.zoo.serving.servable import Servable
from kbzoo.src.zoo.settings import Settings

TREATS, RESEMBLES, CAUSES = range(3)
# Entities 0 to 69 are compounds and 70 to 139 diseases. The last ten of each treat nothing and have no treatment.
FACTS = [(c, TREATS, 70 + c) for c in range(60)] + [(c, RESEMBLES, (c + 1) % 70) for c in range(70)]
FACTS += [(70 + d, CAUSES, 70 + (d + 1) % 70) for d in range(70)]


def allowed(facts, types, *asked):
    graph = Graph(np.array(facts, np.int32), len(types), 3)
    entities = pl.DataFrame({"types": types}, {"types": pl.List(pl.String)})
    source = Types(graph, Types.fit(graph, Observations(Settings(), entities, pl.Series())))
    return source.allows(Facts(*np.array(asked, np.int32).T)).numpy().tolist(), source.origin


@pytest.mark.parametrize("given", [True, False])
def test_a_disease_treats_nothing_but_an_unused_compound_or_an_unknown_thing_may(given):
    types = [["Compound"] * given] * 70 + [["Disease"] * given] * 70 + [[]]
    asked = (71, TREATS, 72), (0, TREATS, 1), (65, TREATS, 135), (140, TREATS, 70), (999, TREATS, 70)
    assert allowed(FACTS, types, *asked) == (
        [False, False, True, True, True],
        "given" if given else "inferred",
    )


def test_a_wide_type_does_not_let_in_what_lacks_the_one_that_all_answers_have():
    types = [["Thing", "Compound"]] * 69 + [["Compound", "Thing", "Herb"]] + [["Thing", "Disease"]] * 70
    assert allowed(FACTS, types, (71, TREATS, 72), (69, TREATS, 72))[0] == [False, True]


def test_a_few_facts_or_ever_new_types_bind_nothing():
    assert allowed(FACTS[:5], [["Compound"]] * 70 + [["Disease"]] * 70, (71, TREATS, 72)) == ([True], None)
    assert allowed(FACTS, [[f"type {n}"] for n in range(140)], (71, TREATS, 72)) == ([True], None)


def test_types_bind_every_command_and_the_export(make_dataset, tmp_path):
    names = [f"{'drug' if n < 70 else 'ill'}{n}" for n in range(140)]
    facts = [(names[s], ("treats", "resembles", "causes")[r], names[o]) for s, r, o in FACTS]
    dataset = make_dataset(kb=facts, types=[("id", "type"), *((name, name[:3]) for name in names)])
    run = kbzoo.fit(dataset, out=tmp_path / "run", export=False, epochs=1, dimension=8, evidence=False)

    listed = kbzoo.predict(run, relation="treats", object="ill135", top=140)["id"]
    assert set(listed) == set(names[:70])
    served = Servable(kbzoo.export(run, to=tmp_path / "kb", top=140))
    answers = served("predict_subjects", {"relation": ["treats"], "object": ["ill135"]})["ids"][0]
    assert [id.decode() for id in answers if id] == listed.to_list()
    assert kbzoo.predict(run, subject="ill71", object="ill75")["id"].to_list() == ["causes"]
    assert kbzoo.discover(run, relation="treats", top=500)["subject"].str.starts_with("drug").all()
    why = kbzoo.why(run, subject="ill71", relation="treats", object="ill75").row(0, named=True)
    assert why["step"] == "types" and why["probability"] < 1e-6
    results = kbzoo.evaluate(run, facts=[("ill71", "treats", "ill75")], side="subject")
    assert results["candidates"] == {"entities": 140, "types": "given"} and results["mean_rank"] > 60
