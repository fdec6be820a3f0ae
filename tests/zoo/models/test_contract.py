"""What every model does with every kind of text."""

import keras
import numpy as np
import polars as pl
import pytest
import tensorflow as tf

import kbzoo
from kbzoo.src.zoo.models.registry import SCORERS

MODELS = [*SCORERS, "e+distmult"]
# One of each kind is fitted in the quick tests. test_formulas.py checks every formula.
QUICK = ("complex", "f", "transh", "cake", "e+distmult")
CASES = [(model, "conv", "tuned") for model in MODELS]
# The other kinds of text reach a scorer in the same way, unless it has tables of its own.
CASES += [(model, text, "tuned") for model, text in (("complex", "none"), ("f", "none"), ("f", "basic"))]
CASES += [("f+e+distmult", "conv", "paper"), ("cake", "none", "paper")]
MARKED = [pytest.param(case, marks=() if case[0] in QUICK else pytest.mark.slow) for case in CASES]
# Each relation has one object, so that even E, which ignores the subject's identity, can fit the objects.
FACTS = [(f"s{3 * group + i}", f"r{group}", f"o{group}") for group in range(4) for i in range(3)]
PATHS = [(s, f"[XXX]:<-nsubj>:verb{r}:<dobj>:[YYY]", o, 1) for s, r, o in FACTS]
PATHS += [(s, f"[XXX]:<-nsubj>:verb{r}:<prep>:of:<pobj>:[YYY]", o, 1) for s, r, o in FACTS]


@pytest.fixture(scope="module")
def toy(make_dataset):
    return make_dataset(kb=FACTS, paths=PATHS)


@pytest.fixture(scope="module", params=MARKED, ids="-".join)
def run(request, toy, tmp_path_factory):
    model, text, preset = request.param
    settings = {"model": model, "text": text, "preset": preset, "dimension": 16, "epochs": 80, "contexts": 3}
    out = tmp_path_factory.mktemp("contract") / "run"
    kbzoo.fit(toy, out=out, export=False, evidence=False, **settings)
    return kbzoo.open_run(out)


def test_it_memorises_a_toy_graph(run):
    facts = run.dataset.triples("train")
    scores = run.model.score(facts[:, 0], facts[:, 1]).numpy()
    scores[np.arange(len(facts)), facts[:, 0]] = -np.inf  # a distance model puts an entity next to itself
    assert len(facts) == len(FACTS)
    if run.settings.kappa is None:
        assert scores.argmax(axis=1).tolist() == facts[:, 2].tolist()
    else:  # the appendix's loss has no margin, and only separates true from false on average
        assert scores[np.arange(len(facts)), facts[:, 2]].mean() > scores[np.isfinite(scores)].mean()


def test_single_batched_and_all_candidate_scores_agree(run):
    facts = np.random.default_rng(0).integers(0, [16, 4, 16], (20, 3), np.int32)
    facts = np.concatenate([facts, run.dataset.triples("train")])
    entity, relation, answer = run.graph.with_facts(facts).queries().T
    among_all = run.model.score(entity, relation).numpy()[np.arange(len(answer)), answer]
    np.testing.assert_allclose(np.diag(run.model.score(entity, relation, answer)), among_all, atol=1e-4)
    asked, opposite = run.model.answer_scores(*map(tf.constant, (entity, relation, answer[:, None])))
    np.testing.assert_allclose(asked[:, 0], among_all, atol=1e-4)
    np.testing.assert_allclose(opposite[:, 0], np.roll(among_all, len(facts)), atol=1e-4)
    np.testing.assert_allclose(run.model(facts), among_all.reshape(2, -1).mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(run.model(facts[-1:]), run.model(facts)[-1:], atol=1e-4)


def test_it_round_trips_through_its_config_and_a_keras_file(run, tmp_path):
    model, facts = run.model, run.dataset.triples("train")
    rebuilt = kbzoo.KnowledgeModel.from_config(model.get_config())
    rebuilt.set_weights(model.get_weights())
    model.save(tmp_path / "model.keras")
    for copy in (rebuilt, keras.saving.load_model(tmp_path / "model.keras")):
        np.testing.assert_array_equal(copy(facts), model(facts))
        if model.encoder:
            np.testing.assert_array_equal(copy.encoder(np.array([[2, 3]])), model.encoder(np.array([[2, 3]])))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_its_step_compiles_and_gives_the_same_weights(model, toy, tmp_path, monkeypatch):
    settings = {
        "model": model,
        "dimension": 16,
        "epochs": 3,
        "contexts": 3,
        "export": False,
        "evidence": False,
    }
    plain = kbzoo.fit(toy, out=tmp_path / "plain", **settings)
    monkeypatch.setattr("kbzoo.src.zoo.training.embeddings.WORTH_COMPILING", 0)
    compiled = kbzoo.fit(toy, out=tmp_path / "compiled", **settings)
    facts = plain.graph.facts
    np.testing.assert_allclose(compiled.model(facts), plain.model(facts), atol=0.02)


# These two have between them every kind of table, and both a product and a distance.
EXPORTED = [("cake", "conv", "tuned"), ("f+e+distmult", "conv", "paper")]


@pytest.mark.parametrize(
    "run",
    [pytest.param(case, marks=() if case in EXPORTED else pytest.mark.slow) for case in CASES],
    ids="-".join,
    indirect=True,
)
def test_its_export_gives_its_scores(run, tmp_path):
    folder = kbzoo.export(run, to=tmp_path, top=16, keep_known=True)
    expected = kbzoo.score(run, pl.DataFrame(FACTS, ["subject", "relation", "object"], orient="row"))
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def

        def call(name, output, **inputs):
            feeds = {signatures[name].inputs[key].name: value for key, value in inputs.items()}
            return session.run(signatures[name].outputs[output].name, feeds)

        scores = call(
            "score", "score", **expected.drop("score", "probability", "known").to_dict(as_series=False)
        )
        ranked = call("predict_subjects", "scores", relation=["r1"], object=["o1"])
    np.testing.assert_allclose(scores, expected["score"], atol=1e-4)
    asked = kbzoo.predict(run, relation="r1", object="o1", top=16, keep_known=True)
    np.testing.assert_allclose(ranked[0], asked["score"], atol=1e-4)
