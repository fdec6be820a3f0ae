"""Documents from plain or formatted text, JSON Lines, tables, CoNLL-U and spaCy's DocBin, compressed or not."""

import itertools
import json
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers import document_tables, formatted
from kbzoo.src.ingest.readers.files import open_bytes, read_lines, stem_and_format
from kbzoo.src.ingest.text.records import Document, Mention, Parse, Sentence

SUFFIXES = (".txt", ".md", ".html", ".htm", ".pdf", ".docx", ".jsonl", ".conllu", ".spacy")
MAX_DOCUMENT_CHARACTERS = 250_000_000

Lines = Iterator[tuple[int, str]]
Token = dict[str, Any]


def read_documents(file: Path, name: str, encoding: str = "utf-8") -> Iterator[Document]:
    """The documents of `file`, whose ids default to `name`. Use each one up before taking the next."""
    name = os.fsencode(name).decode(errors="replace")  # a file's name need not be UTF-8, and an id must
    stem, suffix = stem_and_format(file)
    lines = enumerate(read_lines(file, encoding, MAX_DOCUMENT_CHARACTERS), 1)
    if suffix == ".spacy":
        yield from _doc_bin(file, name)
    elif suffix in document_tables.SUFFIXES:
        yield from document_tables.table_documents(file, name, encoding)
    elif suffix == ".jsonl":
        yield from _json_lines(lines, file, name)
    elif suffix == ".conllu":
        yield from _conllu(lines, file, name)
    elif suffix in (".pdf", ".docx"):
        with open_bytes(file) as stream:
            content = stream.read()
        yield replace(
            (formatted.from_pdf if suffix == ".pdf" else formatted.from_docx)(content, name), title=stem
        )
    elif suffix in (".md", ".html", ".htm"):
        document = (formatted.from_markdown if suffix == ".md" else formatted.from_html)(
            _whole(lines, file), name
        )
        yield replace(document, title=document.title or stem)
    else:
        yield Document(name, _whole(lines, file), title=stem)


def _whole(lines: Lines, file: Path) -> str:
    parts, size = [], 0
    for _, line in lines:
        parts.append(line)
        size += len(line)
        if size > MAX_DOCUMENT_CHARACTERS:
            raise KbzooError(f"{file} is one document of over {MAX_DOCUMENT_CHARACTERS:,} characters")
    return "".join(parts)


def _json_lines(lines: Lines, file: Path, name: str) -> Iterator[Document]:
    for number, line in lines:
        if not line.strip():
            continue
        try:
            yield _json_document(json.loads(line, strict=False, parse_float=str), f"{name}:{number}")
        except json.JSONDecodeError as error:
            cause = f"not one JSON object ({error.msg}, column {error.pos + 1})"
            raise KbzooError(f"{file}, line {number}: {cause}") from None
        except (ValueError, RecursionError) as error:
            raise KbzooError(f"{file}, line {number}: {error}") from None


def _json_document(value: Any, default_id: str) -> Document:
    fields = _fields(value, "a document")
    if "text" not in fields:
        raise ValueError(f'no "text" among its keys ({", ".join(value)})')
    text = "" if fields["text"] is None else fields["text"]
    if not isinstance(text, str):
        raise ValueError('"text" must be a string')
    text.encode()  # JSON can escape half of a surrogate pair, which cannot be stored
    mentions = fields.get("mentions")
    if mentions is not None:
        if not isinstance(mentions, list):
            raise ValueError('"mentions" must be a list')
        mentions = sorted({_mention(mention, len(text)) for mention in mentions})
    return Document(_id(fields, "id") or default_id, text, _id(fields, "entity"), mentions)


def _fields(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a JSON object")
    return {key.strip().lower(): field for key, field in value.items()}


def _id(fields: dict[str, Any], key: str) -> str | None:
    value = fields.get(key)
    if value is None:
        return None
    if type(value) not in (str, int):
        raise ValueError(f'"{key}" must be a string')
    str(value).encode()
    return unicodedata.normalize("NFC", str(value).strip()) or None


def _mention(value: Any, length: int) -> Mention:
    fields = _fields(value, "a mention")
    start, end, entity = fields.get("start"), fields.get("end"), _id(fields, "entity")
    if not isinstance(start, int) or not isinstance(end, int) or entity is None:
        raise ValueError('a mention needs whole numbers "start" and "end", and an "entity"')
    if not 0 <= start < end <= length:
        raise ValueError(f"the mention from {start} to {end} is not within the text's {length} characters")
    return Mention(start, end, entity)


def _conllu(lines: Lines, file: Path, name: str) -> Iterator[Document]:
    for (_, id_, entity), group in itertools.groupby(_conllu_sentences(lines, file, name), lambda x: x[0]):
        yield Document(id_, entity=entity, sentences=(sentence for _, sentence in group))


def _conllu_sentences(
    lines: Lines, file: Path, name: str
) -> Iterator[tuple[tuple[int, str, str | None], Sentence]]:
    """Each sentence with its document's first line, id and entity."""
    import conllu

    document: tuple[int, str, str | None] = (0, name, None)
    for blank, group in itertools.groupby(lines, lambda line: not line[1].strip()):
        if blank:
            continue
        numbers, block = zip(*group, strict=True)
        try:
            tokens = conllu.parse_token_and_metadata("".join(block))
            if "newdoc" in tokens.metadata or "newdoc id" in tokens.metadata:
                document = (numbers[0], tokens.metadata.get("newdoc id") or f"{name}:{numbers[0]}", None)
            if entity := _id(tokens.metadata, "entity"):
                document = (document[0], document[1], entity)
            if words := [token for token in tokens if isinstance(token["id"], int)]:
                yield document, _conllu_sentence(words, tokens)
        except (conllu.exceptions.ParseException, ValueError) as error:
            raise KbzooError(f"{file}, sentence at line {numbers[0]}: {error}") from None


def _spelt(words: Sequence[Token], tokens: Sequence[Token]) -> tuple[str, list[int], list[int]]:
    """The sentence as it was written, and where each word starts and ends in it.

    A multiword token such as `1-2 don't` is shared out among its words. Where they do not spell it, as "de el"
    does not spell "del", each of them spans all of it.
    """
    ranges = {t["id"][0]: t for t in tokens if isinstance(t["id"], tuple) and t["id"][1] == "-"}
    text = ""
    starts: list[int] = []
    ends: list[int] = []
    while (first := len(starts)) < len(words):
        token = ranges.get(first + 1, words[first])
        stop = max(token["id"][2], first + 1) if first + 1 in ranges else first + 1
        form, *parts = (unicodedata.normalize("NFC", t["form"]) for t in (token, *words[first:stop]))
        bounds = list(itertools.accumulate(map(len, parts), initial=len(text)))
        is_shared_out = "".join(parts) == form
        starts += bounds[:-1] if is_shared_out else [len(text)] * len(parts)
        ends += bounds[1:] if is_shared_out else [len(text + form)] * len(parts)
        is_unspaced = any(
            (t.get("misc") or {}).get("SpaceAfter") == "No" for t in (token, words[len(ends) - 1])
        )
        text += form if is_unspaced else form + " "
    return text.rstrip(), starts, ends


def _conllu_sentence(words: Sequence[Token], tokens: Sequence[Token]) -> Sentence:
    heads = []
    for index, word in enumerate(words):
        head = word.get("head")
        if word["id"] != index + 1 or head is None or not 0 <= head <= len(words) or not word.get("deprel"):
            raise ValueError(f"word {index + 1} needs its ID, a HEAD within the sentence and a DEPREL")
        heads.append(head - 1 if head else index)
    ancestors = heads
    for _ in range(len(heads).bit_length()):
        ancestors = [ancestors[ancestor] for ancestor in ancestors]
    if any(heads[ancestor] != ancestor for ancestor in ancestors):
        raise ValueError("its HEADs form a cycle")
    text, starts, ends = _spelt(words, tokens)
    return Sentence(text, Parse(starts, ends, heads, [word["deprel"] for word in words]))


def _doc_bin(file: Path, name: str) -> Iterator[Document]:
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    try:
        with open_bytes(file) as stream:
            docs = DocBin().from_bytes(stream.read())
        for number, doc in enumerate(docs.get_docs(Vocab()), 1):
            id_, entity = _id(doc.user_data, "id") or f"{name}:{number}", _id(doc.user_data, "entity")
            if len(doc) and doc.has_annotation("DEP"):
                yield Document(
                    id_, entity=entity, sentences=[Sentence(s.text, Parse.of(s)) for s in doc.sents]
                )
            else:
                yield Document(id_, doc.text, entity)
    except (ValueError, KeyError, TypeError) as error:
        raise KbzooError(f"{file} is not a whole spaCy DocBin: {error}") from error
