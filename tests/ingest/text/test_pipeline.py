import json

import pytest
import spacy

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.text import pipeline
from kbzoo.src.ingest.text.parser import parse


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """An empty folder in place of the channel, on a machine without the default pipeline."""
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(pipeline, "_installed", lambda _: None)
    monkeypatch.setattr(pipeline, "_CHANNEL", (tmp_path / "channel").as_uri())
    return tmp_path / "channel"


def test_without_the_channel_the_error_says_what_to_install(channel):
    with pytest.raises(KbzooError, match="spacy download en_core_web_sm"):
        pipeline.find_pipeline(None)


def test_a_package_with_another_checksum_is_refused(channel):
    record = {"name": "spacy-model-en_core_web_sm", "version": "3.8.0", "build": "0", "build_number": 0}
    packages = {"spacy-model-en_core_web_sm-3.8.0-0.conda": {**record, "sha256": "0" * 64}}
    (channel / "noarch").mkdir(parents=True)
    (channel / "noarch" / "repodata.json").write_text(json.dumps({"packages.conda": packages}))
    with pytest.raises(KbzooError, match="checksum"):
        pipeline.find_pipeline(None)


def test_an_unknown_pipeline_is_named():
    with pytest.raises(KbzooError, match="spacy download xx_absent_sm"):
        pipeline.find_pipeline("xx_absent_sm")


def test_a_pipeline_of_any_language_needs_a_parser(tmp_path):
    nlp = spacy.blank("de")
    nlp.to_disk(tmp_path / "blank")
    with pytest.raises(KbzooError, match="no dependency parser"):
        parse(["Ada singt."], pipeline.find_pipeline(str(tmp_path / "blank")))

    nlp.add_pipe("parser").add_label("sb")
    nlp.initialize()
    nlp.to_disk(tmp_path / "parser")
    found = pipeline.find_pipeline(str(tmp_path / "parser"))
    assert found.language == "de"
    assert parse(["Ada singt."], found)[0].starts == [0, 4, 9]


def test_a_ruler_gets_the_tags_that_it_matches_on_from_a_folder_named_like_a_module(tmp_path, monkeypatch):
    nlp = spacy.load(pipeline.find_pipeline(None).folder)
    ruler = nlp.add_pipe("entity_ruler", before="ner")
    ruler.add_patterns([{"label": "BOAT", "pattern": [{"LEMMA": "skiff", "POS": "NOUN"}]}])
    monkeypatch.chdir(tmp_path)
    nlp.to_disk("json")
    found = pipeline.find_pipeline("json")
    for text in ("We rowed two skiffs.", "We owned two skiffs."):  # each call has its own memory zone
        assert (13, 19, "BOAT") in parse([text], found, ner=True)[0].named
