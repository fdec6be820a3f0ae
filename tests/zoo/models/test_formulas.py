"""Each formula against a value worked by hand."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.signal import correlate2d

import kbzoo
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.conve import GAIN
from kbzoo.src.zoo.models.path_encoders import ConvEncoder
from kbzoo.src.zoo.models.scorer import Candidates, Query, Rows

S, O_ = [1.0, 2.0], [3.0, -1.0]
WORKED = {
    "distmult": (kbzoo.DistMult(2), [2.0, 5.0], 1 * 2 * 3 + 2 * 5 * -1),
    "complex": (kbzoo.ComplEx(2), [2.0, 5.0], ((1 + 2j) * (2 + 5j) * (3 + 1j)).real),
    "e": (kbzoo.E(2), [2.0, 5.0, 1.0, 4.0], (2 + 10) + (3 - 4)),
    "transe": (kbzoo.TransE(2), [2.0, 5.0], -(0**2 + 8**2)),
    # x = (1, 8) loses its second component to the normal (0, 1).
    "transh": (kbzoo.TransH(2), [3.0, 5.0, 0.0, 7.0], -1),
    # A quarter turn takes 1 + 2i to −2 + i.
    "rotate": (kbzoo.RotatE(2), [np.pi / 2], -(5**2 + 2**2)),
    "transe, not squared": (kbzoo.TransE(2, slope=2), [2.0, 5.0], -2 * 64.01**0.5),
    # The ball takes s to 2 s / √6, and o to 2 o / √11.
    "rotate in a ball": (
        kbzoo.RotatE(2, radius=2),
        [np.pi / 2],
        -4 * abs((-2 + 1j) / 6**0.5 - (3 - 1j) / 11**0.5) ** 2,
    ),
    "e at half pace": (kbzoo.E(2, pace=0.5), [2.0, 5.0, 1.0, 4.0], 11 / 2),
    "e+distmult": (kbzoo.Sum([kbzoo.E(2), kbzoo.DistMult(2)]), [2.0, 5.0, 1.0, 4.0, 2.0, 5.0], 11 - 4),
}


def rows(*values):
    return tf.constant(values, tf.float32)


@pytest.mark.parametrize(("scorer", "relation", "expected"), WORKED.values(), ids=WORKED)
def test_a_formula_gives_its_worked_value_from_either_end(scorer, relation, expected):
    assert float(scorer(rows(S), rows(relation), rows(O_))[0]) == pytest.approx(expected, abs=1e-4)
    assert float(scorer(rows(O_), scorer.invert(rows(relation)), rows(S))[0]) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("name", [name for name, (scorer, *_) in WORKED.items() if scorer.interchangeable])
def test_a_relation_can_be_the_candidate_where_the_scorer_says_so(name):
    scorer, relation, expected = WORKED[name]
    assert float(scorer.score_relations(rows(S), rows(O_), rows(relation))[0, 0]) == pytest.approx(expected)


def test_tucker_multiplies_its_core_by_all_three_rows():
    rng, scorer = np.random.default_rng(0), kbzoo.TuckER(2)
    core, relation = rng.normal(size=scorer.core.shape), rng.normal(size=scorer.relation_width)
    scorer.core.assign(core)
    expected = np.einsum("rso,s,r,o", core, S, relation, O_) * 2**0.5 / np.linalg.norm(core)
    assert float(scorer(rows(S), rows(relation), rows(O_))[0]) == pytest.approx(expected, abs=1e-4)


def test_conve_convolves_the_interleaved_rows_and_projects():
    rng, scorer = np.random.default_rng(0), kbzoo.ConvE(32)
    subject, relation, object = rng.normal(size=(3, 32))
    filters, projection = (w / np.linalg.norm(w) * w.shape[-1] ** 0.5 for w in scorer.get_weights())
    image = [subject[:16], relation[:16], subject[16:], relation[16:]]
    maps = np.stack(
        [correlate2d(image, kernel, "same") for kernel in np.moveaxis(filters[:, :, 0], -1, 0)], -1
    )
    expected = GAIN * maps.clip(0).ravel() @ projection @ object
    assert float(scorer(rows(subject), rows(relation), rows(object))[0]) == pytest.approx(expected, rel=1e-3)


def test_f_scores_seen_pairs_and_gives_the_rest_zero():
    model = kbzoo.KnowledgeModel(kbzoo.F(2, pair_count=1), 3, 1, reciprocal=False)
    model.scorer.fill_tables({"pair_keys": np.array([0 * 3 + 1])})
    model.scorer.pairs.vectors.assign([[3.0, -1.0]])
    model.relations.vectors.assign([[2.0, 5.0]])
    assert model.score(tf.constant([0, 1]), tf.constant([0, 1])).numpy().tolist() == [[0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("image_format", ["channels_last", "channels_first"])
def test_the_convolution_takes_its_maximum_over_real_tokens_only(image_format, request):
    request.addfinalizer(lambda: keras.config.set_image_data_format("channels_last"))
    keras.config.set_image_data_format(image_format)
    encoder = ConvEncoder(3, 1, word_dimension=1)
    encoder.words.vectors.assign([[9.0], [-1.0], [-2.0]])
    encoder.convolution.set_weights([np.array([0.1, 0.2, 0.3]).reshape(3, 1, 1), np.array([0.05])])
    # Windows: (0, −1, −2) and (−1, −2, 0). Padding alone would give the larger tanh(0.05).
    for tokens in ([1, 2], [1, 2, 0, 0]):
        assert float(encoder(tf.constant([tokens]))[0, 0]) == pytest.approx(np.tanh(-0.1 - 0.4 + 0.05))


def test_a_scorer_and_a_table_work_inside_a_users_model():
    ids = keras.Input((3,), dtype="int32")
    table = kbzoo.Table(4, 8, 0.5)
    model = keras.Model(ids, kbzoo.DistMult(8)(table(ids[:, 0]), table(ids[:, 1]), table(ids[:, 2])))
    model.compile(kbzoo.RowAdagrad(0.2), "mse")
    facts, targets = np.array([[0, 1, 2], [0, 1, 3]]), np.array([1.0, -1.0])
    model.fit(np.tile(facts, (200, 1)), np.tile(targets, 200), batch_size=4, verbose=0)
    np.testing.assert_allclose(model(facts), targets, atol=0.05)


class TestCake:
    rng = np.random.default_rng(0)
    subject, relation, object, negative = rng.normal(0, 0.2, (4, 3, 6))
    asked, offered, offered_negative = rng.uniform(0.1, 1, (3, 3, 4))
    normals = rng.normal(size=(4, 6))

    def plain(self, subject, relation, object, asked, offered, normals):
        """p_c and d_c of one fact, as the formulas are written."""
        x = subject + relation - object
        unit = normals / np.linalg.norm(normals, axis=1, keepdims=True)
        return asked * offered / (asked @ offered), np.array([np.sum((x - (w @ x) * w) ** 2) for w in unit])

    def scorer(self):
        scorer = kbzoo.CAKE(6, 4)
        scorer.normals.assign(self.normals)
        scorer.add_tables(6, 1, 0)  # entities 0 to 2 are the objects, and 3 to 5 the negatives
        topics = np.concatenate([self.offered, self.offered_negative])
        scorer.fill_tables({"mixtures": np.tile(self.asked, (2, 1)), "entity_topics": topics})
        return scorer

    def test_matrix_products_equal_the_plain_formula(self):
        fast = self.scorer().score(
            Query(np.float32(self.subject), np.float32(self.relation), tf.range(3)),
            Candidates(rows(*self.object), tf.range(3)),
        )
        for i, j in np.ndindex(3, 3):
            p, d = self.plain(
                self.subject[i],
                self.relation[i],
                self.object[j],
                self.asked[i],
                self.offered[j],
                self.normals,
            )
            assert float(fast[i, j]) == pytest.approx(-p @ d, abs=1e-5)

    def test_a_candidate_gains_by_sharing_contexts_with_the_answers_in_the_observed_graph(self):
        model = kbzoo.KnowledgeModel(kbzoo.CAKE(2, 2, stretch=True, queries=4), 5, 1, scale=0)
        model.scorer.fill_tables(
            {"mixtures": np.array([[0.5, 0.5]] * 2 + [[0.9, 0.1], [0.1, 0.9], [0.8, 0.2]])}
        )
        graph, asked = Graph(np.array([[0, 0, 2], [1, 0, 3]], np.int32), 5, 1), (tf.constant([0]),) * 2
        model.scorer.observe(graph)
        # The relation's answers are half in each context, so the query's lifts are 1.4 and 0.6.
        assert float(model.score(*asked)[0, 4]) == pytest.approx(np.log(0.8 * 1.4 + 0.2 * 0.6) / 2)
        assert float(model.score(*asked, tf.constant([4]), training=True)[0, 0]) == 0
        model.scorer.observe(graph.with_facts(graph.facts[1:]))
        assert float(model.score(*asked)[0, 4]) == pytest.approx(0)

    def test_gradients_of_the_appendix_loss_equal_finite_differences(self):
        kappa, scorer = 0.3, self.scorer()

        def plain_loss(subject, relation, object, negative, normals):
            p, d = self.plain(subject[0], relation[0], object[0], self.asked[0], self.offered[0], normals)
            q, e = self.plain(
                subject[0], relation[0], negative[0], self.asked[0], self.offered_negative[0], normals
            )
            return p @ d - (kappa - q) @ e

        values = [self.subject[:1], self.relation[:1], self.object[:1], self.negative[:1], self.normals]
        s, r, o, n = variables = [tf.Variable(np.float32(value)) for value in values[:4]]
        with tf.GradientTape() as tape:
            batch = Rows(
                Query(s, r, tf.constant([0])),
                Candidates(o[:, None], tf.constant([[0]])),
                Candidates(n * 1, tf.constant([3])),
            )
            loss = scorer.appendix_loss(batch, rows([1.0]), tf.constant([[False]]), kappa)
        assert float(loss) == pytest.approx(plain_loss(*values), abs=1e-5)
        for which, gradient in enumerate(tape.gradient(loss, [*variables, scorer.normals.value])):
            for index in np.ndindex(values[which].shape):
                up, down = ([value.copy() for value in values] for _ in range(2))
                up[which][index] += 1e-6
                down[which][index] -= 1e-6
                assert float(gradient[index]) == pytest.approx(
                    (plain_loss(*up) - plain_loss(*down)) / 2e-6, abs=1e-4
                )
