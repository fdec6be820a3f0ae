"""Where each published benchmark lives, what it holds and who made it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Part:
    """One file of a release."""

    stem: str  # its role in a corpus folder
    member: str  # how its path ends, inside an archive or below the benchmark's address
    checksum: str | None = None  # "algorithm:digest", where known


@dataclass(frozen=True)
class Benchmark:
    name: str
    description: str
    citation: str
    licence: str
    url: str  # an archive, or, if it ends in a slash, a folder that holds the parts
    archive_format: Literal["zip", "tar"]
    parts: tuple[Part, ...]
    checksum: str | None = None  # of the archive

    @property
    def is_archive(self) -> bool:
        return not self.url.endswith("/")


_FB15K237 = Benchmark(
    name="fb15k-237",
    description="Freebase facts, with the dependency paths that join their entities in ClueWeb12.",
    citation="""\
@inproceedings{toutanova2015observed,
  title = {Observed versus Latent Features for Knowledge Base and Text Inference},
  author = {Toutanova, Kristina and Chen, Danqi},
  booktitle = {Workshop on Continuous Vector Space Models and their Compositionality},
  year = {2015}
}
@inproceedings{toutanova2015representing,
  title = {Representing Text for Joint Embedding of Text and Knowledge Bases},
  author = {Toutanova, Kristina and Chen, Danqi and Pantel, Patrick and Poon, Hoifung and
            Choudhury, Pallavi and Gamon, Michael},
  booktitle = {EMNLP},
  year = {2015}
}""",
    licence="Microsoft Research Data License Agreement: non-commercial or research use only",
    url="https://download.microsoft.com/download/8/7/0/8700516A-AB3D-4850-B4BB-805C515AECE1/FB15K-237.2.zip",
    archive_format="zip",
    parts=(
        Part("train", "Release/train.txt", "md5:c05b87b9ac00f41901e016a2092d7837"),
        Part("valid", "Release/valid.txt", "md5:6a94efd530e5f43fcf84f50bc6d37b69"),
        Part("test", "Release/test.txt", "md5:f5bdf63db39f455dec0ed259bb6f8628"),
        # Not text_cvsc.txt as well: it is another extraction from the same sentences.
        Part("text_emnlp", "Release/text_emnlp.txt"),
    ),
)

_WN18RR = Benchmark(
    name="wn18rr",
    description="Relations between WordNet synsets, without the inverse relations of WN18.",
    citation="""\
@inproceedings{dettmers2018convolutional,
  title = {Convolutional 2D Knowledge Graph Embeddings},
  author = {Dettmers, Tim and Minervini, Pasquale and Stenetorp, Pontus and Riedel, Sebastian},
  booktitle = {AAAI},
  year = {2018}
}""",
    licence="WordNet 3.0 licence, Princeton University",
    url="https://github.com/TimDettmers/ConvE/raw/master/WN18RR.tar.gz",
    archive_format="tar",
    parts=tuple(Part(stem, f"{stem}.txt") for stem in ("train", "valid", "test")),
    checksum="sha256:1eb9152f804c140d163462c0d49f65e5a0b30ab5fbb375c5e3353c11a6249060",
)


def _codex(size: str, checksums: Mapping[str, str | None]) -> Benchmark:
    name = f"codex-{size}"
    return Benchmark(
        name=name,
        description=f"Wikidata facts: size {size.upper()} of CoDEx.",
        citation="""\
@inproceedings{safavi2020codex,
  title = {{CoDEx}: A Comprehensive Knowledge Graph Completion Benchmark},
  author = {Safavi, Tara and Koutra, Danai},
  booktitle = {EMNLP},
  year = {2020}
}""",
        licence="MIT",
        url="https://raw.githubusercontent.com/tsafavi/codex/master/data/triples/",
        archive_format="zip",  # of the whole repository
        parts=tuple(Part(stem, f"{name}/{stem}.txt", checksum) for stem, checksum in checksums.items()),
    )


# Computed from the CoDEx repository at commit 3132e426.
_CODEX_S_CHECKSUMS = {
    "train": "sha256:64f93b7f314f3936a6f65739721429db3f6a7c8f5a1e1104ec3bb544f7434f59",
    "valid": "sha256:3831c0e57daef03c3a18cdd1a72e370b496f696c5218883d35c7d2ab8a6a772c",
    "test": "sha256:27127fcb34688c4778e88a39ef3c9b540807da846021e9d9685660ac1838aca1",
    "valid_negatives": "sha256:c1d84860d6ee786419f1f118d0e9479c6614283b3e267afc158734389036901f",
    "test_negatives": "sha256:d3fb32c41f3be26d09484ace571965806f1ade0ca712551b0de684c283cdbb22",
}
_CODEX_M_CHECKSUMS = {
    "train": "sha256:d99c3437ab51690391a26d96976adf6e5494dba7ef6902e77000551bfa566556",
    "valid": "sha256:11c323096367354940846b9ed940c5dabddc1d20a70474222babe7e7fd28b28d",
    "test": "sha256:0575ce05e4ce915e395bb4f708e8df9547989dd4c8c71407cbfd78c19daffcf7",
    "valid_negatives": "sha256:454a4f66ae85495e6e7df0a9f591ed3b8b6efbbcca515414cb641a28625cbcb2",
    "test_negatives": "sha256:7caaf71f7a85fbd915dce8199f5b1e1744ead58e0675549fcb01c60599944648",
}
_CODEX_L_CHECKSUMS = {
    "train": None,
    "valid": "sha256:f0119a22dc663e8df4a942cde7404927935b0c42e5a8980f5fb48ac6886e416f",
    "test": "sha256:2d8188d6f199fc548c8e5fb97336a7ffd079240fc84c0425ed9c29d39bfdab8d",
}

BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in (
        _FB15K237,
        _WN18RR,
        _codex("s", _CODEX_S_CHECKSUMS),
        _codex("m", _CODEX_M_CHECKSUMS),
        _codex("l", _CODEX_L_CHECKSUMS),
    )
}
