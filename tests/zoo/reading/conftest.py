import json
import re
import string
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from kbzoo.src.zoo.reading import stance
from kbzoo.src.zoo.reading.encoder import TextEncoder
from kbzoo.src.zoo.reading.text_tables import TextTables

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "was", "born", "in", "died", "visited", "not", "never", "oslo"]
CHARACTERS = string.ascii_lowercase + string.digits
VOCABULARY = [*WORDS, *CHARACTERS, *string.punctuation, *(f"##{x}" for x in CHARACTERS)]


@pytest.fixture(scope="module", autouse=True)
def short_stance_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stance, "GENERATED", 30)
        patch.setattr(stance, "STEPS", 3)
        yield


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


@pytest.fixture(scope="package")
def tiny_encoder(write_checkpoint, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KBZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield TextEncoder(write_checkpoint(tmp_path_factory.mktemp("bert")))


@pytest.fixture(scope="session")
def make_text():
    """Builds tables from passages, each a list of sentences such as "[Ada] was born in [Oslo]."

    `about` gives the entities of passages, by number. A path runs through the words between two mentions.
    """

    def make(passages, about=None):
        about = about or {}
        rows = [(p, n, text) for p, passage in enumerate(passages) for n, text in enumerate(passage)]
        ids = sorted(
            {*about.values(), *(name for *_, text in rows for name in re.findall(r"\[(.*?)\]", text))}
        )
        sentences, mentions, occurrences, paths = [], [], [], {}
        for row, (passage, number, marked) in enumerate(rows):
            text = re.sub(r"[\[\]]", "", marked)
            sentences.append((number, text, passage))
            found = enumerate(re.finditer(r"\[(.*?)\]", marked))
            spans = [(m.start() - 2 * i, m.end() - 2 * i - 2, ids.index(m[1])) for i, m in found]
            mentions += [(row, *span) for span in spans]
            own = (
                [(-1, -1, ids.index(about[passage]))]
                if passage in about and about[passage] not in text
                else []
            )
            for (a, b, subject), (c, _, object) in combinations(own + spans, 2):
                words = re.findall(r"\w+", text[max(b, 0) : c].lower())
                path = paths.setdefault(":<dep>:".join(["[XXX]", *words, "[YYY]"]), len(paths))
                occurrences.append(
                    (subject, path, object, row, a, c, "denies" if "never" in words else "states")
                )

        def frame(rows, columns):
            schema = {name: pl.String if name in ("text", "stance") else pl.Int32 for name in columns.split()}
            return pl.DataFrame(rows, schema, orient="row")

        return TextTables(
            frame([(ids.index(about[p]) if p in about else None,) for p in range(len(passages))], "entity"),
            frame(sentences, "number text passage"),
            frame(mentions, "sentence start end entity"),
            frame(occurrences, "subject relation object sentence subject_start object_start stance"),
            pl.Series("path", list(paths), pl.String),
            pl.Series("id", ids, pl.String),
        )

    return make
