import gzip

import pytest
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.documents import read_documents
from kbzoo.src.ingest.text.records import Document, Mention


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content)
    return read_documents(tmp_path / name, name, **options)


def conllu(*words):
    rows = (
        f"{n}\t{form}\t_\t_\t_\t_\t{head}\t{label}\t_\t_\n" for n, (form, head, label) in enumerate(words, 1)
    )
    return "".join(rows).encode() + b"\n"


def test_untidy_json_lines_read_like_clean_ones(tmp_path):
    content = (
        '\ufeff{"Text": "Zoë", "entity": " 007 ", "id": 7, "extra": 1}\r\n\r\n'
        '{"text": "a\u2028b", "mentions": [{"start": 0, "end": 1, "entity": "e"}]}'
    )
    assert list(read(tmp_path, "a [1].JSONL.gz", gzip.compress(content.encode()))) == [
        Document("7", "Zoë", "007"),
        Document("a [1].JSONL.gz:3", "a\u2028b", mentions=[Mention(0, 1, "e")]),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"text": ""}\n{"text": ', "a.jsonl, line 2: not one JSON object"),
        ("a.jsonl", b'{"body": "x"}', 'line 1: no "text" among its keys .body.'),
        ("a.jsonl", b'{"text": 3}', '"text" must be a string'),
        ("a.jsonl", b"[]", "must be a JSON object"),
        ("a.jsonl", b'{"text": "\\ud800"}', "line 1: .*surrogate"),
        ("a.jsonl", b'{"text": "x", "mentions": [{"start": 0, "end": 9, "entity": "e"}]}', "not within"),
        ("a.txt", "é\n".encode() * 5000 + b"caf\xe9\n", "line 5001: not utf-8 text.*--encoding"),
        ("a.txt", b"\x89PNG\0\0\0\1\2\3", "--encoding"),
        ("a.txt.gz", gzip.compress(b"\n" * 9_000_000, 1), "limit of 2,000,000 empty lines"),
        ("a.txt.gz", gzip.compress(b"text" * 99)[:-9], "damaged or cut short"),
        ("a.txt.zst", b"text", "damaged or cut short"),
        ("a.conllu", conllu(("a", 2, "x"), ("b", 1, "x")), "line 1: .*cycle"),
        ("a.conllu", conllu(("a", 0, "root")) + conllu(("a", "_", "_")), "line 3: .*HEAD"),
        ("a.pdf", b"text", "a.pdf cannot be read as a PDF"),
        ("a.docx", b"text", "a.docx cannot be read as a DOCX"),
        ("a.spacy", b"text", "not a whole spaCy DocBin"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, name, content, message):
    with pytest.raises(KbzooError, match=message):
        [list(document.sentences or ()) for document in read(tmp_path, name, content)]


def test_another_encoding_is_read_when_named(tmp_path):
    assert next(read(tmp_path, "a.txt", b"caf\xe9", encoding="latin-1")).text == "café"


def test_markdown_loses_its_markup_and_code(tmp_path):
    content = b"# Title\n\n**Ada** saw\n[Oslo](oslo.md).\n\n```\ncode\n```\n- one\n"
    assert next(read(tmp_path, "a.md", content)).text == "Title\n\nAda saw Oslo.\n\none"


@pytest.mark.parametrize(
    ("name", "content", "title"),
    [
        ("a.md", b"```\n# code\n```\n\n## *Ada* Quill\n\n# Oslo\n", "Ada Quill"),
        ("a.md", b"---\ndraft: true\n---\nAda\n===\n", "Ada"),
        ("ada.md", b"No heading.", "ada"),
        ("ada.txt.gz", gzip.compress(b"# Oslo", mtime=0), "ada"),
        ("ada.jsonl", b'{"text": "A poet."}', None),
    ],
    ids=["first heading", "front matter", "no heading", "text", "many documents"],
)
def test_a_title_is_the_first_heading_or_else_the_stem(tmp_path, name, content, title):
    assert next(read(tmp_path, name, content)).title == title


def test_markdown_keeps_the_prose_inside_html(tmp_path):
    content = b"<div><b>Ada</b> &amp; Bo<br>sing<script>x()</script></div>\n\n<!-- note -->\n\nOslo<br>Rome\n"
    assert next(read(tmp_path, "a.md", content)).text == "Ada & Bo sing\n\nOslo Rome"


def test_a_file_name_that_is_not_utf_8_gives_an_id_that_can_be_stored(tmp_path):
    (tmp_path / "a.txt").write_text("Ada")
    assert next(read_documents(tmp_path / "a.txt", "caf\udce9.txt")).id == "caf\ufffd.txt"


def test_conllu_spells_a_multiword_token_as_the_text_did(tmp_path):
    span = b"1-2\tAda's" + b"\t_" * 7 + b"\tSpaceAfter=No\n"
    words = conllu(("Ada", 0, "root"), ("'s", 1, "case"), ("!", 1, "punct"))
    assert [s.text for d in read(tmp_path, "a.conllu", span + words) for s in d.sentences] == ["Ada's!"]


def test_conllu_keeps_a_contraction_that_its_words_do_not_spell(tmp_path):
    lines = conllu(("Banco", 0, "root"), ("de", 4, "case"), ("el", 4, "det"), ("Sur", 1, "nmod")).splitlines(
        True
    )
    lines.insert(1, b"2-3\tdel" + b"\t_" * 8 + b"\n")
    ((text, parse, *_),) = [s for d in read(tmp_path, "a.conllu", b"".join(lines)) for s in d.sentences]
    assert (text, parse.starts, parse.ends) == ("Banco del Sur", [0, 6, 6, 10], [5, 9, 9, 13])


def test_conllu_gives_documents_and_their_trees(tmp_path):
    sentence = conllu(("Ada", 2, "nsubj"), ("sings", 0, "root"))
    content = b"# newdoc id = one\n# entity = ada\n" + sentence * 2 + b"# newdoc\n" + sentence
    found = [(d.id, d.entity, list(d.sentences)) for d in read(tmp_path, "a.conllu", content)]
    assert [(id_, entity, len(rows)) for id_, entity, rows in found] == [
        ("one", "ada", 2),
        ("a.conllu:9", None, 1),
    ]
    assert found[0][2][0][:2] == ("Ada sings", ([0, 4], [3, 9], [1, 1], ["nsubj", "root"], ()))


def test_a_doc_bin_gives_each_sentence_its_own_tree(tmp_path):
    doc = Doc(Vocab(), words=["Ada", "sings", "Bo", "hums"], heads=[1, 1, 3, 3], deps=["nsubj", "ROOT"] * 2)
    (document,) = read(tmp_path, "a.spacy", DocBin(docs=[doc]).to_bytes())
    assert document.sentences[1][:2] == ("Bo hums", ([0, 3], [2, 7], [1, 1], ["nsubj", "ROOT"], []))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b'Text\n# One; two\n"Three,\nfour"\n'),
        ("a.tsv", b'n\ttext\n1\t# One; two\n2\t"Three,\nfour"\n'),
    ],
)
def test_each_row_of_a_table_with_a_text_column_is_a_document(tmp_path, name, content):
    found = [(document.id, document.text) for document in read(tmp_path, name, content)]
    assert found == [(f"{name}:2", "# One; two"), (f"{name}:3", "Three,\nfour")]
