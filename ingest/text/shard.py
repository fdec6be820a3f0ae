"""The unit of work: passages in, occurrences out. It runs alike in this process, a pool or a cluster."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np

from kbzoo.src.ingest.text.linking import Linker
from kbzoo.src.ingest.text.new_entities import Spellings, recognised
from kbzoo.src.ingest.text.parser import parse_cached
from kbzoo.src.ingest.text.paths import Tree, can_relate, relate
from kbzoo.src.ingest.text.pipeline import Pipeline, find_pipeline
from kbzoo.src.ingest.text.records import Mention, Parse, Passage
from kbzoo.src.ingest.text.stance import ANY_CUE, STATES, stance


@dataclass
class Tally:
    """What was seen and what was cut, in one shard or all of them."""

    counts: Counter[str] = field(default_factory=Counter)
    cuts: Counter[str] = field(default_factory=Counter)
    entities: Counter[str] = field(default_factory=Counter)
    unsettled: Counter[str] = field(default_factory=Counter)
    spellings: Spellings = field(default_factory=Counter)

    def add(self, other: Tally) -> None:
        for name, counter in vars(other).items():
            getattr(self, name).update(counter)


@dataclass
class Shard:
    """Rows of the text tables. They refer to sentences and passages by position in this shard."""

    passages: list[tuple[str, str | None, int | None]] = field(default_factory=list)
    sentences: list[tuple[str, int, str, int]] = field(default_factory=list)
    mentions: list[tuple[int, int, int, str, str | None, float]] = field(default_factory=list)
    occurrences: list[tuple[str, str, str, int, int, int, int, int, str, float]] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)


@dataclass
class ShardReader:
    """All that a worker needs. Each worker gets it once, builds its own index and finds its pipeline.

    With `seeks_names`, NER looks for new names in text that is not parsed yet, if the pipeline can. With
    `new_entities`, it must, and in all text.
    """

    ids: Sequence[str]
    names: Sequence[Sequence[str]]
    pairs: np.ndarray
    pipeline_name: str | None
    new_entities: bool
    seeks_names: bool = False
    language: str = "en"

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Travel without what was found on one machine."""
        return ShardReader, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def _pipeline(self) -> Pipeline:
        return find_pipeline(self.pipeline_name)

    @cached_property
    def _uses_ner(self) -> bool:
        return self.new_entities or (self.seeks_names and self._pipeline.has_ner)

    @cached_property
    def _linker(self) -> Linker:
        return Linker(self.ids, self.names, self.pairs, language=self.language)

    def read(self, passages: Sequence[Passage]) -> Shard:
        shard = Shard()
        tally = shard.tally
        unnamed = [
            s.text
            for passage in passages
            for s in passage.sentences
            if s.mentions is None and (not s.parse or (self.new_entities and not s.parse.named))
        ]
        parses = self._parse(unnamed, tally) if unnamed and self._uses_ner else {}
        wanted = []
        for passage in passages:
            linked = zip(passage.sentences, self._link(passage, parses, tally), strict=True)
            for number, (sentence, mentions) in enumerate(linked, passage.first):
                tally.entities.update(m.entity for m in mentions if m.confidence == 1)
                if number == passage.first or sentence.page != shard.passages[-1][2]:
                    shard.passages.append((passage.document, passage.entity, sentence.page))
                row = len(shard.sentences)
                shard.sentences.append((passage.document, number, sentence.text, len(shard.passages) - 1))
                shard.mentions += [(row, *mention) for mention in mentions]
                if can_relate(mentions, passage.entity):
                    wanted.append((passage, row, sentence, mentions))
        tally.counts["sentences"] += len(shard.sentences)
        parses |= self._parse(
            [s.text for _, _, s, _ in wanted if not s.parse and s.text not in parses], tally
        )
        for passage, row, (text, parse, *_), mentions in wanted:
            tree = Tree(text, parse or parses[text])
            is_first = shard.sentences[row][1] == 0
            is_cued = self.language == "en" and ANY_CUE.search(text)
            context = " ".join(sentence.text for sentence in passage.sentences) if is_cued else ""
            for s, path, o in relate(tree, mentions, passage.entity, is_first=is_first, cuts=tally.cuts):
                spans = (s.start, s.end, o.start, o.end)
                taken = (
                    stance(text, path, *spans, frames=tree.frames(s, o), context=context)
                    if is_cued
                    else STATES
                )
                shard.occurrences.append(
                    (s.entity, path, o.entity, row, *spans, taken, s.confidence * o.confidence)
                )
        return shard

    def _link(self, passage: Passage, parses: dict[str, Parse], tally: Tally) -> Sequence[Sequence[Mention]]:
        if passage.sentences[0].mentions is not None:
            return [sentence.mentions or () for sentence in passage.sentences]
        found = None
        if self.new_entities or self.seeks_names:
            trees = (s.parse if s.parse and s.parse.named else parses.get(s.text) for s in passage.sentences)
            found = [
                list(recognised(s.text, tree, is_english=self.language == "en")) if tree else []
                for s, tree in zip(passage.sentences, trees, strict=True)
            ]
        return self._linker.link(passage, tally.unsettled, tally.spellings, found)

    def _parse(self, texts: Sequence[str], tally: Tally) -> dict[str, Parse]:
        if not texts:
            return {}
        parses, fresh = parse_cached(texts, self._pipeline, ner=self._uses_ner)
        tally.counts["sentences_parsed"] += fresh
        return parses
