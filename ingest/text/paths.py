"""The dependency paths between the mentions of one sentence."""

import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from kbzoo.src.ingest import path_syntax
from kbzoo.src.ingest.text.new_entities import PROVISIONAL
from kbzoo.src.ingest.text.records import Mention, Parse

MAX_ARCS = 6
MAX_NEIGHBOURS = 10
MIN_CONFIDENCE = 0.1  # of a pair of mentions, to be given a path
# Arcs from a document's entity to the root of its first sentence, and of a later one.
GLOSS, ABOUT = "gloss", "about"
GAP = "..."
# English, Universal Dependencies and TIGER labels.
_PARALLEL = frozenset(("conj", "appos", "cj", "app"))
_SUBJECTS = ("nsubj", "csubj", "sb")
_ARGUMENTS = ("nsubj", "dobj", "obj", "attr", "acomp", "oprd")
_MODIFIERS = ("neg", "det", "advmod", "amod")

# An arc's label, and the token at its lower end.
Step = tuple[str, int]
_arc = lru_cache(maxsize=1_000)(path_syntax.arc)
_word = lru_cache(maxsize=50_000)(path_syntax.word)


class Tree:
    """A parsed sentence."""

    def __init__(self, text: str, parse: Parse) -> None:
        self._text = text
        self._parse = parse
        self.is_fragment = text[:1].islower() and not text.endswith(".")

    def chain(self, mention: Mention) -> list[int]:
        """The tokens from the root down to the head of `mention`."""
        starts = self._parse.starts
        first = max(bisect.bisect_right(starts, mention.start) - 1, 0)
        stop = max(bisect.bisect_left(starts, mention.end), first + 1)
        return min(map(self._ancestry, reversed(range(first, stop))), key=len)

    def _ancestry(self, token: int) -> list[int]:
        heads, chain = self._parse.heads, [token]
        while heads[token] != token and len(chain) <= len(heads):
            token = heads[token]
            chain.append(token)
        return chain[::-1]

    def between(self, source: Sequence[int], target: Sequence[int]) -> list[str]:
        """The arcs and words from the end of one chain to the end of another; none if they do not meet."""
        shared = 0
        for a, b in zip(source, target, strict=False):
            if a != b:
                break
            shared += 1
        if not shared:
            return []
        up, down, apex = self._steps(source[shared:]), self._steps(target[shared:]), source[shared - 1]
        # "X was born in A and died in B": X is the subject of "died" too.
        if up and len(down) > 1 and up[0][0].startswith(_SUBJECTS) and self._shares_subject(down[0]):
            apex = down.pop(0)[1]
        tokens = [t for label, token in reversed(up) for t in (self._token(token), _arc(label, up=True))]
        return [*tokens, self._token(apex), *self._descent(down)][1:-1]

    def frames(self, *mentions: Mention) -> Iterator[str]:
        """The words of each clause that reports the clause of `mentions`: "claim is false", "we do not think"."""
        heads, labels = self._parse.heads, self._parse.labels
        chains = [self.chain(mention) for mention in mentions if mention.start >= 0]
        for clause in set(chains[0]).intersection(*chains):
            governor = heads[clause]
            has_that = any(self._token(child) == "that" for child in self._children({clause}, ("mark",)))
            if not (has_that or (labels[clause] == "ccomp" and governor < clause)):
                continue
            # A noun such as "claim" or "evidence" brings in the verb that it belongs to.
            core = {governor, heads[governor]} if labels[governor].startswith(_ARGUMENTS) else {governor}
            core |= self._children(core, _ARGUMENTS)
            frame = (core | self._children(core, _MODIFIERS)) - {clause}
            yield " ".join(self._token(token) for token in sorted(frame))

    def _children(self, tokens: set[int], labels: tuple[str, ...]) -> set[int]:
        arcs = enumerate(zip(self._parse.heads, self._parse.labels, strict=True))
        return {child for child, (head, label) in arcs if head in tokens and label.startswith(labels)}

    def from_outside(self, label: str, target: Sequence[int]) -> list[str]:
        """The arcs and words from a node above the root, joined to it by `label`, to the end of a chain."""
        return self._descent(self._steps(target, label))[:-1]

    def _steps(self, chain: Sequence[int], first_label: str | None = None) -> list[Step]:
        """The steps down `chain`. A conjunct or an apposition takes the place of the word it hangs from."""
        steps: list[Step] = []
        for token in chain:
            label = self._parse.labels[token]
            if not steps:
                steps.append((first_label or label, token))
            elif label.partition(":")[0] in _PARALLEL:
                steps[-1] = (steps[-1][0], token)
            else:
                steps.append((label, token))
        return steps

    def _shares_subject(self, step: Step) -> bool:
        arcs = zip(self._parse.heads, self._parse.labels, strict=True)
        return step[0] == "conj" and not any(
            h == step[1] and label.startswith(_SUBJECTS) for h, label in arcs
        )

    def _descent(self, steps: Sequence[Step]) -> list[str]:
        return [t for label, token in steps for t in (_arc(label), self._token(token))]

    def _token(self, token: int) -> str:
        return _word(self._text[self._parse.starts[token] : self._parse.ends[token]])


def can_relate(mentions: Sequence[Mention], own: str | None) -> bool:
    """Whether a sentence is worth parsing."""
    return len({own, *(m.entity for m in mentions if m.confidence >= MIN_CONFIDENCE)} - {None}) > 1


def relate(
    tree: Tree, mentions: Sequence[Mention], own: str | None, *, is_first: bool, cuts: Counter[str]
) -> Iterator[tuple[Mention, str, Mention]]:
    """Subject, path and object for the pairs among a sentence's `mentions`, which are in order.

    The document's `own` entity is the subject of a path to every other mention, whether or not the sentence
    names it. Otherwise the earlier mention is the subject.
    """
    chains = [(mention, tree.chain(mention)) for mention in mentions if mention.confidence >= MIN_CONFIDENCE]
    # A definition that is no full sentence says nothing by the place where it repeats its headword.
    is_gloss = is_first and tree.is_fragment
    owns = [(m, chain) for m, chain in chains if m.entity == own and m.confidence == 1 and not is_gloss]
    others = [pair for pair in chains if pair[0].entity != own]
    # Possible and new mentions never crowd out a pair of sure, known ones.
    firm = [
        i for i, (m, _) in enumerate(others) if m.confidence == 1 and not m.entity.startswith(PROVISIONAL)
    ]
    for index, (mention, chain) in enumerate(others):
        if own is not None:
            routes = [
                (subject, tokens)
                for subject, source in owns[:MAX_NEIGHBOURS]
                if (tokens := tree.between(source, chain))
            ]
            subject, tokens = min(routes, key=lambda route: len(route[1]), default=(Mention(-1, -1, own), []))
            tokens = tokens or tree.from_outside(GLOSS if is_first else ABOUT, chain)
            cuts["shortened_paths"] += len(tokens) >= 2 * MAX_ARCS
            yield subject, path_syntax.write(shortened(tokens)), mention
        partners = set(range(index + 1, min(index + 1 + MAX_NEIGHBOURS, len(others))))
        after = bisect.bisect_right(firm, index)
        if after and firm[after - 1] == index:
            partners.update(firm[after : after + MAX_NEIGHBOURS])
        cuts["distant_pairs"] += len(others) - index - 1 - len(partners)
        for later, target in (others[partner] for partner in sorted(partners)):
            if (
                later.entity != mention.entity
                and later.start >= mention.end
                and later.confidence * mention.confidence >= MIN_CONFIDENCE
                and (tokens := tree.between(chain, target))
            ):
                if len(tokens) < 2 * MAX_ARCS:
                    yield mention, path_syntax.write(tokens), later
                else:
                    cuts["long_paths"] += 1


def shortened(tokens: list[str]) -> list[str]:
    """`tokens` within `MAX_ARCS`: a longer path keeps its ends, with one arc for its middle."""
    return tokens if len(tokens) < 2 * MAX_ARCS else [*tokens[:2], _arc(GAP), *tokens[-6:]]
