"""BERT (Devlin et al., 2019) in Keras, with the weights of a Hugging Face checkpoint."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from kbzoo.src.zoo.models.scorer import Tensor

Weights = Mapping[str, np.ndarray]


def _dense(weights: Weights, *names: str, activation: str | None = None) -> keras.layers.Dense:
    """The checkpoint's linear layers `names`, side by side."""
    kernel = np.concatenate([weights[f"{name}.weight"] for name in names]).T
    layer = keras.layers.Dense(kernel.shape[1], activation, kernel_initializer="zeros")
    layer.build((None, len(kernel)))
    layer.set_weights([kernel, np.concatenate([weights[f"{name}.bias"] for name in names])])
    return layer


def _norm(config: Mapping[str, Any], weights: Weights, name: str) -> keras.layers.LayerNormalization:
    layer = keras.layers.LayerNormalization(epsilon=config.get("layer_norm_eps", 1e-12))
    layer.build((None, config["hidden_size"]))
    layer.set_weights([weights[f"{name}.weight"], weights[f"{name}.bias"]])
    return layer


class Block(keras.layers.Layer):
    """Self-attention, then a feed-forward network, each with a residual connection and a layer norm."""

    def __init__(self, config: Mapping[str, Any], weights: Weights, name: str) -> None:
        super().__init__()
        self.heads = config["num_attention_heads"]
        self.attention = _dense(weights, *(f"{name}.attention.self.{x}" for x in ("query", "key", "value")))
        self.merge = _dense(weights, f"{name}.attention.output.dense")
        self.first_norm = _norm(config, weights, f"{name}.attention.output.LayerNorm")
        self.widen = _dense(weights, f"{name}.intermediate.dense", activation="gelu")
        self.narrow = _dense(weights, f"{name}.output.dense")
        self.second_norm = _norm(config, weights, f"{name}.output.LayerNorm")
        self.built = True

    def call(self, states: Tensor, bias: Tensor) -> Tensor:
        """`states` is `[B * L, width]`, and `bias`, `[B, 1, L, L]`, is added to the attention's logits."""
        width = states.shape[-1]
        head_width = width // self.heads
        parts = ops.reshape(self.attention(states), (-1, bias.shape[-1], 3, self.heads, head_width))
        query, key, value = ops.unstack(ops.transpose(parts, (2, 0, 3, 1, 4)), 3)
        attention = ops.softmax(ops.einsum("bhqd,bhkd->bhqk", query * head_width**-0.5, key) + bias)
        context = ops.transpose(ops.einsum("bhqk,bhkd->bhqd", attention, value), (0, 2, 1, 3))
        states = self.first_norm(states + self.merge(ops.reshape(context, (-1, width))))
        return self.second_norm(states + self.narrow(self.widen(states)))


class Bert(keras.Model):
    """Reads rows that each hold several texts end to end, so that little of a batch is padding.

    Args:
        config: the checkpoint's `config.json`.
        weights: its tensors, by their names in a `BertModel`. The embeddings are not trainable.
    """

    def __init__(self, config: Mapping[str, Any], weights: Weights) -> None:
        super().__init__()
        words = weights["embeddings.word_embeddings.weight"]
        positions = weights["embeddings.position_embeddings.weight"]
        first_segment = weights["embeddings.token_type_embeddings.weight"][0]
        self.words = keras.Variable(words, dtype="float32", trainable=False)
        self.positions = keras.Variable(positions + first_segment, dtype="float32", trainable=False)
        self.norm = _norm(config, weights, "embeddings.LayerNorm")
        self.norm.trainable = False
        self.blocks = [
            Block(config, weights, f"encoder.layer.{i}") for i in range(config["num_hidden_layers"])
        ]
        self.built = True

    def call(self, ids: Tensor, positions: Tensor, depth: int | None = None) -> list[Tensor]:
        """The `[B * L, width]` states of the embeddings and of each of the first `depth` blocks.

        Args:
            ids: `[B, L]` tokens.
            positions: `[B, L]` places of the tokens in their texts. Each 0 starts a new text.
            depth: how many blocks to run; all by default.
        """
        text = ops.cumsum(ops.cast(ops.equal(positions, 0), "int32"), axis=1)
        bias = ops.where(ops.equal(text[:, None, :, None], text[:, None, None, :]), 0.0, -1e9)
        states = ops.take(self.words, ids, axis=0) + ops.take(self.positions, positions, axis=0)
        layers = [self.norm(ops.reshape(states, (-1, states.shape[-1])))]
        for block in self.blocks[:depth]:
            layers.append(block.call(layers[-1], bias))
        return layers
