import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import cosine

import cli
import kbzoo


def test_vectors_are_written_with_their_names_and_not_over_other_files(example_run, tmp_path):
    kbzoo.embeddings(example_run, out=tmp_path / "vectors.parquet", projector=tmp_path / "projector")
    table = pl.read_parquet(tmp_path / "vectors.parquet")
    assert table.filter(id="Marie_Curie")["name"].item() == "Marie Curie"
    assert np.array_equal(table["vector"].to_numpy(), example_run.model.entities.vectors.numpy())
    assert np.allclose(np.loadtxt(tmp_path / "projector" / "vectors.tsv"), table["vector"].to_numpy())
    assert pl.read_csv(tmp_path / "projector" / "metadata.tsv", separator="\t")["id"].equals(table["id"])
    with pytest.raises(kbzoo.KbzooError, match="will not replace"):
        kbzoo.embeddings(example_run, out=tmp_path / "vectors.parquet")


def test_neighbours_are_the_other_entities_by_cosine(example_run):
    vectors = dict(kbzoo.embeddings(example_run).select("id", "vector").rows())
    oslo = vectors.pop("Oslo")
    nearest = sorted(vectors, key=lambda id: cosine(oslo, vectors[id]))[:3]
    assert kbzoo.neighbours(example_run, entity="oslo", top=3)["id"].to_list() == nearest


def test_contexts_have_weights_that_add_up_and_names(untidy_run):
    contexts = kbzoo.contexts(untidy_run)
    assert contexts["weight"].sum() == pytest.approx(1) and contexts["weight"].is_sorted(descending=True)
    assert {"likes", "likes (inverse)"} <= set(contexts["relations"].explode())


def test_only_cake_has_contexts(example_run):
    with pytest.raises(kbzoo.KbzooError, match="--model cake"):
        kbzoo.contexts(example_run)


def test_a_path_has_the_share_of_its_pairs_that_hold_the_relation(untidy_run):
    # 40 people and one stray pair have the path; two people's birthplaces are not given.
    (row,) = kbzoo.paths(untidy_run, relation="born_in").select("reading", "pairs", "share").rows()
    assert row == ("X born in Y", 41, pytest.approx(38 / 41))


def test_a_reading_has_x_for_the_subject():
    from kbzoo.src.zoo.inspection.paths import reading

    path = "[XXX]:<-pobj>:of:<-prep>:capital:<-nsubj>:is:<attr>:[YYY]"
    assert reading(path, backward=True) == "capital of Y is X"


def test_without_facts_paths_between_the_same_pairs_form_one_relation(make_dataset, tmp_path):
    groups = {"founded": (0, 12), "started": (0, 9), "married": (20, 28), "wed": (20, 26)}
    rows = [
        (f"a{i}", f"[XXX]:<-nsubj>:{verb}:<dobj>:[YYY]", f"b{i}", 1)
        for verb in groups
        for i in range(*groups[verb])
    ]
    run = kbzoo.fit(
        make_dataset(paths=rows), out=tmp_path / "run", export=False, text="none", evidence=False, epochs=5
    )
    assert kbzoo.paths(run).select("relation_name", "reading").rows() == [
        ("X founded Y", "X founded Y"),
        ("X founded Y", "X started Y"),
        ("X married Y", "X married Y"),
        ("X married Y", "X wed Y"),
    ]


@pytest.mark.parametrize(
    ("command", "key"),
    [(["paths"], "reading"), (["contexts"], "weight"), (["embeddings", "--neighbours", "p1"], "similarity")],
)
def test_json_is_a_list_of_records(untidy_run, command, key):
    result = CliRunner().invoke(cli.main, [*command, str(untidy_run.folder), "--json"])
    assert key in json.loads(result.stdout)[0]
