"""A baseline for the curator's job: logistic regression on the words around two mentions in a sentence."""

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

from kbzoo.src.ingest.dataset import SPLITS, Dataset
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.text_tables import pair_key
from kbzoo.src.ingest.vocabulary import with_ids

FOLDS = 3
ENDS = ["subject", "object"]


def word_baseline(dataset: Dataset) -> pl.DataFrame:
    """New facts by `probability`. It has kbzoo's links, and each pair is scored by a model that never saw it."""
    relation_count = dataset.summary["relations"]
    facts = pl.concat(dataset.table(split) for split in SPLITS)
    inverse = facts.select(subject="object", relation=pl.col("relation") + relation_count, object="subject")
    pairs = _pairs(dataset).with_row_index("row").with_columns(fold=pair_key().hash() % FOLDS)
    labelled = pairs.join(pl.concat([facts, inverse]), ENDS, "left").fill_null(-1)
    words = HashingVectorizer(analyzer=list, n_features=2**16).transform(pairs["words"].to_list())
    found = []
    for number in range(FOLDS):
        taught, asked = labelled.filter(pl.col("fold") != number), pairs.filter(fold=number)
        model = SGDClassifier(loss="log_loss", alpha=1e-6, max_iter=5, tol=None, random_state=0)
        model.fit(words[taught["row"].to_numpy()], taught["relation"].to_numpy())
        scores = expit(model.decision_function(words[asked["row"].to_numpy()]))
        row, column = np.nonzero((scores > 0.002) & (model.classes_ >= 0))
        found.append(
            asked[row].select(*ENDS, relation=model.classes_[column], probability=scores[row, column])
        )
    backward = pl.col("relation") >= relation_count
    turned = pl.concat(found).select(
        subject=pl.when(backward).then("object").otherwise("subject"),
        relation=(pl.col("relation") % relation_count).cast(pl.Int32),
        object=pl.when(backward).then("subject").otherwise("object"),
        probability="probability",
    )
    best = turned.group_by(SLOTS).max().join(facts, SLOTS, "anti").sort(-pl.col("probability"), *SLOTS)
    ids = dataset.column("entities", "id"), dataset.column("relations", "id")
    return with_ids(best.select(SLOTS), *ids).with_columns(best["probability"])


def _pairs(dataset: Dataset) -> pl.DataFrame:
    """Each two sure mentions in a sentence, the earlier as `subject`, with the `words` before, between and after."""
    mentions = dataset.table("mentions").filter(pl.col("entity") < dataset.summary["entities"], confidence=1)
    pairs = mentions.join(mentions, "sentence", suffix="_later").filter(
        pl.col("end") <= pl.col("start_later"), pl.col("entity") != pl.col("entity_later")
    )
    text = pl.lit(dataset.column("sentences", "text").gather(pairs["sentence"]))

    def words(part: pl.Expr, tag: str) -> pl.Expr:
        return part.str.to_lowercase().str.extract_all(r"\w+|\S").list.eval(tag + pl.element())

    between = text.str.slice("end", pl.col("start_later") - pl.col("end"))
    return pairs.select(
        subject="entity",
        object="entity_later",
        words=pl.concat_list(
            words(text.str.head("start"), "before ").list.tail(2),
            words(between, "first ").list.head(2),
            words(between, "between "),
            words(between, "last ").list.tail(2),
            words(text.str.slice("end_later"), "after ").list.head(2),
            words(text.str.slice("start", pl.col("end") - pl.col("start")), "earlier "),
            words(text.str.slice("start_later", pl.col("end_later") - pl.col("start_later")), "later "),
        ),
    )
