from collections import Counter

from spacy.tokens import Doc
from spacy.vocab import Vocab

from kbzoo.src.ingest.text.paths import MAX_NEIGHBOURS, Tree, relate
from kbzoo.src.ingest.text.records import Mention, Parse


def paths(tree, *names, own=None, is_first=True, cuts=None):
    """The paths among `names` in a tree written as word/head/label."""
    words, heads, labels = zip(*(token.split("/") for token in tree.split()), strict=True)
    doc = Doc(Vocab(), words=list(words), heads=list(map(int, heads)), deps=list(labels))
    mentions = [Mention(doc.text.index(name), doc.text.index(name) + len(name), name) for name in names]
    cuts = Counter() if cuts is None else cuts
    related = relate(Tree(doc.text, Parse.of(doc)), mentions, own, is_first=is_first, cuts=cuts)
    return {
        (s.entity, o.entity): path.removeprefix("[XXX]:").removesuffix(":[YYY]") for s, path, o in related
    }


def test_a_path_joins_the_heads_of_two_mentions_from_the_earlier():
    found = paths("Ada/1/compound Roe/2/nsubj Founded/2/ROOT Acme/2/dobj", "Ada Roe", "Acme")
    assert found == {("Ada Roe", "Acme"): "<-nsubj>:founded:<dobj>"}


def test_every_item_of_a_list_has_the_path_of_the_first():
    tree = "Ada/1/nsubj plays/1/ROOT oboe/1/dobj harp/2/conj lute/3/conj"
    found = paths(tree, "Ada", "oboe", "harp", "lute")
    assert found["Ada", "lute"] == found["Ada", "oboe"] == "<-nsubj>:plays:<dobj>"
    assert found["oboe", "lute"] == "<conj>"


def test_an_apposition_is_stepped_over_unless_it_is_the_relation():
    tree = "Ada/1/nsubj saw/1/ROOT Oslo/1/dobj capital/2/appos of/3/prep Norway/4/pobj"
    assert paths(tree, "Oslo", "Norway")["Oslo", "Norway"] == "<appos>:capital:<prep>:of:<pobj>"
    tree = "friend/2/nsubj Ada/0/appos saw/2/ROOT Oslo/2/dobj"
    assert paths(tree, "Ada", "Oslo")["Ada", "Oslo"] == "<-nsubj>:saw:<dobj>"


def test_conjoined_verbs_share_a_subject_unless_the_second_has_its_own():
    shared = "Ada/1/nsubj sang/1/ROOT left/1/conj Oslo/2/dobj"
    apart = "Ada/1/nsubj sang/1/ROOT Bo/3/nsubj left/1/conj Oslo/3/dobj"
    assert paths(shared, "Ada", "Oslo")["Ada", "Oslo"] == "<-nsubj>:left:<dobj>"
    assert paths(apart, "Ada", "Oslo")["Ada", "Oslo"] == "<-nsubj>:sang:<conj>:left:<dobj>"


def test_a_gloss_relates_its_entity_through_the_root():
    tree = "a/1/det boat/1/ROOT with/1/prep oars/2/pobj"
    found = paths(tree, "boat", "oars", own="skiff")
    assert found["skiff", "boat"] == "<gloss>"
    assert found["skiff", "oars"] == "<gloss>:boat:<prep>:with:<pobj>"
    assert paths(tree, "boat", own="skiff", is_first=False) == {("skiff", "boat"): "<about>"}


def test_the_documents_entity_is_the_subject_even_when_it_comes_second():
    found = paths("Acme/1/nsubj hired/1/ROOT Ada/1/dobj", "Acme", "Ada", own="Ada")
    assert found == {("Ada", "Acme"): "<-dobj>:hired:<nsubj>"}


def test_a_long_path_is_shortened_for_the_documents_entity_and_otherwise_dropped():
    tree = "Ada/1/nsubj a/1/ROOT b/1/x c/2/x e/3/x f/4/x g/5/x Oslo/6/pobj"
    cuts = Counter()
    assert paths(tree, "Ada", "Oslo", cuts=cuts) == {}
    assert paths(tree, "Ada", "Oslo", own="Ada", cuts=cuts) == {
        ("Ada", "Oslo"): "<-nsubj>:a:<...>:e:<x>:f:<x>:g:<pobj>"
    }
    assert (cuts["long_paths"], cuts["shortened_paths"]) == (1, 1)


def test_a_mention_is_paired_with_a_bounded_number_of_neighbours():
    names = [f"N{n:02}" for n in range(50)]
    cuts = Counter()
    found = paths(" ".join(f"{name}/0/conj" for name in names), *names, cuts=cuts)
    assert max(Counter(subject for subject, _ in found).values()) == MAX_NEIGHBOURS
    assert len(found) + cuts["distant_pairs"] == 50 * 49 // 2
