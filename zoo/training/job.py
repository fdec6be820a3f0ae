"""What a fit was asked to do, which is what `--resume` must find again."""

import dataclasses
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Job:
    data: int  # checksum of the dataset's manifest
    out: str | None
    overrides: dict[str, Any]
    start_from: str | None = None
    all_facts: bool = False
    pace: Sequence[float] = ()  # as measured at the start, so that a resumed fit chooses the same settings

    @property
    def key(self) -> str:
        return (
            f"{zlib.crc32(json.dumps(dataclasses.asdict(self) | {'pace': ()}, sort_keys=True).encode()):08x}"
        )

    def continues(self, earlier: Job) -> bool:
        """Whether all that this job specifies agrees with `earlier`; options need not be repeated."""
        return (
            (self.data, self.out) == (earlier.data, earlier.out)
            and self.overrides.items() <= earlier.overrides.items()
            and self.start_from in (None, earlier.start_from)
            and self.all_facts <= earlier.all_facts
        )
