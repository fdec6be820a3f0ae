"""Gradient-boosted trees that give a second opinion beside the reranker's MLPs, run with stock TensorFlow ops."""

from typing import Any

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, constant, on_host, pick, read

DEPTH, ROUNDS, LEARNING_RATE = 6, 80, 0.1
MIN_POSITIVES = 300  # With fewer, the MLPs' priors are worth more than anything that trees can learn.
NEGATIVES_PER_POSITIVE = 20
FEATURES_PER_SPLIT = 18
ABSENT = -1e4  # stands for a feature that is NaN


class Trees:
    """Complete binary trees, in which node n has the children 2n + 1 and 2n + 2. The output is their sum.

    `arrays` holds `feature` and `threshold` for each tree's inner nodes, and `value` for its leaves.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.count = len(arrays["value"])
        splits = np.stack([arrays["feature"], arrays["threshold"]], -1, dtype=np.float32)
        self.splits, self.values = constant(splits.reshape(-1, 2)), constant(arrays["value"].ravel())

    @on_host()
    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        """`[B]` log-odds for `[B, F]` features."""
        count, width = tf.shape(features)[0], tf.shape(features)[1]
        cells = tf.reshape(tf.where(tf.math.is_nan(features), ABSENT, features), [-1])
        starts = tf.range(count)[:, None] * width
        tree = tf.range(self.count)
        node = tf.zeros([1, self.count], tf.int32)
        for _ in range(DEPTH):
            feature, threshold = tf.unstack(pick(read(self.splits), tree * (2**DEPTH - 1) + node), axis=-1)
            asked = pick(cells, starts + tf.cast(feature, tf.int32))
            node = 2 * node + 1 + tf.cast(asked > threshold, tf.int32)
        return tf.reduce_sum(pick(read(self.values), tree * 2**DEPTH + node - (2**DEPTH - 1)), axis=1)


def fit_trees(
    features: np.ndarray, label: np.ndarray, member: np.ndarray, seed: int
) -> tuple[Trees, np.ndarray]:
    """The mean of several boosted models, and each example's log-odds from the `member` that never saw it."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    features = np.nan_to_num(features, nan=ABSENT)
    share = min(NEGATIVES_PER_POSITIVE * label.sum() / len(label), 1)
    sampled = label | (np.random.default_rng(seed).random(len(label)) < share)
    outputs, parts = np.zeros(len(label), np.float32), []
    members = np.unique(member)
    for number in members:
        model = HistGradientBoostingClassifier(
            learning_rate=LEARNING_RATE,
            max_iter=ROUNDS,
            max_depth=DEPTH,
            min_samples_leaf=30,
            l2_regularization=30,
            max_features=min(FEATURES_PER_SPLIT / features.shape[1], 1.0),
            max_bins=63,
            early_stopping=False,
            random_state=seed + number,
        )
        taught = sampled & (member != number)
        model.fit(features[taught], label[taught])
        outputs[member == number] = model.decision_function(features[member == number]) + np.log(share)
        # scikit-learn has no public way to read these trees.
        offset = (model._baseline_prediction.item() + np.log(share)) / ROUNDS
        parts += [_completed(tree.nodes, offset) for (tree,) in model._predictors]
    feature, threshold, value = map(np.stack, zip(*parts, strict=True))
    return Trees({"feature": feature, "threshold": threshold, "value": value / len(members)}), outputs


def _completed(nodes: Any, offset: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One tree's arrays. A leaf above the last level is repeated as its own children."""
    levels = [np.zeros(1, np.int64)]
    for _ in range(DEPTH):
        level = nodes[levels[-1]]
        children = np.stack([level["left"], level["right"]], axis=1)
        levels.append(np.where(level["is_leaf"][:, None], levels[-1][:, None], children).ravel())
    inner = nodes[np.concatenate(levels[:-1])]
    values = (nodes[levels[-1]]["value"] + offset).astype(np.float32)
    return inner["feature_idx"].astype(np.int32), inner["num_threshold"].astype(np.float32), values
