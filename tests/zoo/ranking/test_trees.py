import numpy as np
import pytest
import tensorflow as tf

from kbzoo.src.zoo.ranking.trees import fit_trees


def test_the_trees_give_in_tensorflow_the_odds_that_they_were_fitted_to():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(30_000, 4)).astype(np.float16)
    features[::3, 0] = np.nan
    is_likely = np.isnan(features[:, 0]) & (features[:, 1] > 1)
    label = rng.random(len(features)) < np.where(is_likely, 0.4, 0.005)
    trees, unseen = fit_trees(features, label, np.arange(len(label)) % 2, seed=0)
    for outputs in (unseen, trees(tf.constant(features, tf.float32))):
        chance = tf.sigmoid(outputs).numpy()
        assert (chance[is_likely].mean(), chance[~is_likely].mean()) == pytest.approx((0.4, 0.005), rel=0.4)
