import json
import string

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "was", "born", "in", "died", "visited", "not", "never", "oslo"]
CHARACTERS = string.ascii_lowercase + string.digits
VOCABULARY = [*WORDS, *CHARACTERS, *string.punctuation, *(f"##{x}" for x in CHARACTERS)]


@pytest.fixture(scope="session")
def write_checkpoint():
    """Writes a BERT with random weights, three blocks and 32 dimensions into a folder."""

    def write(folder, seed=0, **changes):
        folder.mkdir(exist_ok=True)
        config = {"model_type": "bert", "hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
        (folder / "config.json").write_text(json.dumps(config | changes))
        tokenizer = Tokenizer(models.WordPiece({piece: row for row, piece in enumerate(VOCABULARY)}))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.post_processor = processors.TemplateProcessing([{"ids": [2]}, {"seq": "A"}, {"ids": [3]}])
        tokenizer.save(folder / "tokenizer.json")
        rng = np.random.default_rng(seed)
        tables = {"word": (len(VOCABULARY), 1.0), "position": (64, 0.1), "token_type": (2, 0.1)}
        weights = {
            f"embeddings.{k}_embeddings.weight": rng.normal(0, s, (n, 32)) for k, (n, s) in tables.items()
        }
        shapes = {"embeddings.LayerNorm": (32,)}
        for block in range(3):
            layers = {
                f"attention.{x}": (32, 32) for x in ("self.query", "self.key", "self.value", "output.dense")
            }
            layers |= {"intermediate.dense": (48, 32), "output.dense": (32, 48)}
            layers |= {"attention.output.LayerNorm": (32,), "output.LayerNorm": (32,)}
            shapes |= {f"encoder.layer.{block}.{name}": shape for name, shape in layers.items()}
        for name, shape in shapes.items():
            weights[f"{name}.weight"] = rng.normal(len(shape) == 1, 0.1, shape)
            weights[f"{name}.bias"] = rng.normal(0, 0.1, shape[:1])
        save_file({name: x.astype(np.float32) for name, x in weights.items()}, folder / "model.safetensors")
        return str(folder)

    return write
