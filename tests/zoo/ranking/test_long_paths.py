"""Walks, the long paths that they make, and the rules that weigh paths and traits."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import kbzoo
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.ranking.features.associations import SMOOTHING, Associations
from kbzoo.src.zoo.ranking.features.source import Observations
from kbzoo.src.zoo.ranking.features.walks import WalkIndex, walk_arrays
from kbzoo.src.zoo.settings import Settings


def random_tree(seed, size=25):
    rng = np.random.default_rng(seed)
    facts = [(child, rng.integers(3), rng.integers(max(child - 4, 0), child)) for child in range(1, size)]
    return Graph(np.array([fact[:: rng.choice([1, -1])] for fact in facts], np.int32), size, 3)


@pytest.mark.parametrize("seed", range(4))
def test_each_pair_of_a_tree_gets_its_one_path_with_the_chances_of_walking_it(seed):
    graph = random_tree(seed)
    steps = graph.queries().tolist()
    expected, paths = {}, [([start], 1.0) for start in range(25)]
    for length in range(1, 6):
        paths = [
            ([*path, end], chance / sum(step[:2] == [start, relation] for step in steps))
            for path, chance in paths
            for start, relation, end in steps
            if start == path[-1] and end not in path
        ]
        expected |= {(path[0], path[-1]): (length, chance) for path, chance in paths if length > 1}

    index = WalkIndex(graph, walk_arrays(graph, 64))
    pairs = np.array(list(np.ndindex(27, 27)), np.int32)  # The graph does not know entities 25 and 26.
    found = index.between(*map(tf.constant, pairs.T))
    assert sorted(map(tuple, pairs[found.pair].tolist())) == sorted(expected)
    for (s, o), length, chances in zip(
        pairs[found.pair], index.steps(found), index.chances(found), strict=True
    ):
        assert [int(length), *chances.numpy()] == pytest.approx([*expected[s, o], expected[o, s][1]])


def test_a_narrow_table_keeps_the_walks_that_choose_among_fewest():
    hub, chain = [(0, 0, leaf) for leaf in range(4, 500)], [(0, 1, 1), (1, 1, 2), (2, 1, 3)]
    assert walk_arrays(Graph(np.array(hub + chain, np.int32), 500, 2), 4)["end"][0].tolist() == [0, 1, 2, 3]


def test_an_association_s_confidence_is_the_share_of_the_body_s_holders_that_have_the_head():
    lives, citizen, lyon, france = 0, 1, 20, 21
    facts = [(p, lives, lyon) for p in range(10)] + [(p, citizen, france) for p in range(2, 20)]
    graph = Graph(np.array(facts, np.int32), 22, 2)
    source = Associations(graph, Associations.fit(graph, Observations(Settings(), None, None)))
    asked = Facts(*tf.constant([[0, 19, 30], [citizen, lives, lives], [france, lyon, lyon]]))
    names = tf.constant([*map(str, range(20)), "Lyon", "France"]), tf.constant(["lives in", "citizen of"])
    ((columns, values),) = source.features(asked).items()
    best = np.expm1(values[:, columns.index("best rule of the subject, by confidence")]) / 30
    assert best == pytest.approx([8 / (10 + SMOOTHING), 8 / (18 + SMOOTHING), 0])
    assert source.explain(asked, lambda ids: tf.gather(names[0], ids), names[1], 1).text.numpy().tolist() == [
        b"0 -[lives in]-> Lyon ~often goes with~ France"
    ]


def chain(name):
    """Four steps lead from a widget to its origin, and no two chains share an entity."""
    widget, maker, owner, seat, land = (
        f"{kind}{name}" for kind in ("widget", "maker", "owner", "seat", "land")
    )
    steps = [
        (widget, "made_by", maker),
        (owner, "owns", maker),
        (owner, "based_in", seat),
        (seat, "in", land),
    ]
    return [*steps, (widget, "origin", land)]


CHAINS = list(itertools.chain(*(chain(number)[: 4 + (number >= 20)] for number in range(300))))
ROUTE = "widget{0} -[made_by]-> maker{0} <-[owns]- owner{0} -[based_in]-> seat{0} -[in]-> land{0}"


@pytest.fixture(scope="module")
def run(make_dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("chains") / "run"
    kbzoo.fit(make_dataset(kb=CHAINS), out=out, all_facts=True, export=False, epochs=2, dimension=8)
    return kbzoo.open_run(out)


def test_discover_finds_the_facts_that_only_a_long_path_implies_and_shows_it(run):
    found = kbzoo.discover(run, top=20)
    assert set(found.select("subject", "relation", "object").rows()) == {
        chain(number)[4] for number in range(20)
    }
    (piece,) = found.filter(subject="widget3")["evidence"][0]
    assert (piece["text"], piece["steps"], len(piece["route"])) == (ROUTE.format(3), 4, 9)


def test_rules_lists_the_long_rule(run):
    (rule,) = kbzoo.rules(run, relation="origin").filter(kind="long path").to_dicts()
    assert rule["rule"] == "X -[origin]-> Y if X -[made_by]-> A <-[owns]- B -[based_in]-> C -[in]-> Y"
    # Rules are mined without the reranker's fold, and without a fifth of the rest in turn. An origin is mined with
    # a chance of 0.8, and each of its steps is then there with a chance of 0.64.
    assert rule["support"] == pytest.approx(280 * 0.8 * 0.64**4, rel=0.4) and 0.2 < rule["confidence"] <= 1


def test_rules_lists_short_rules_and_associations_with_their_counts(make_dataset, tmp_path):
    facts = [(f"p{n}", "born_in", "Lyon") for n in range(20)] + [("Lyon", "in", "France")]
    facts += [(f"p{n}", "citizen_of", "France") for n in range(15)]
    run = kbzoo.fit(make_dataset(kb=facts), out=tmp_path / "run", all_facts=True, export=False, epochs=1)
    assert kbzoo.rules(run, relation="citizen_of").select("kind", "rule", "support", "confidence").rows() == [
        ("path", "X -[citizen_of]-> Y if X -[born_in]-> A -[in]-> Y", 15, pytest.approx(15 / 25)),
        ("association", "X -[citizen_of]-> France if X -[born_in]-> Lyon", 15, pytest.approx(15 / 25)),
    ]


def test_a_run_without_graph_evidence_has_no_rules(clubs_dataset, tmp_path):
    run = kbzoo.fit(clubs_dataset, out=tmp_path / "run", export=False, epochs=1, dimension=8, evidence=False)
    with pytest.raises(kbzoo.KbzooError, match="has no rules"):
        kbzoo.rules(run)


@pytest.mark.slow
def test_long_paths_carry_over_to_new_entities_and_into_the_export(run, make_dataset, tmp_path):
    dataset = make_dataset(kb=[*CHAINS, *chain("A")[:4], *chain("B")[:4]])
    later = kbzoo.update(dataset, start_from=run, out=tmp_path / "run", export=False)
    served = tf.saved_model.load(kbzoo.export(later, to=tmp_path / "export")).signatures["predict_objects"]
    answers = served(subject=tf.constant(["widgetA", "widgetB"]), relation=tf.constant(["origin"] * 2))
    assert answers["ids"][:, 0].numpy().tolist() == [b"landA", b"landB"]
    assert answers["evidence"][0, 0].numpy().decode() == ROUTE.format("A")
