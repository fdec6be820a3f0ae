"""Following the highest version in a model folder."""

import logging
from contextlib import suppress
from pathlib import Path

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.serving.servable import Servable, version_folders
from kbzoo.src.zoo.serving.warm_up import warmed

log = logging.getLogger("kbzoo")
Stamp = frozenset[tuple[Path, int, int]]


def _stamp(version: Path) -> Stamp:
    """A value that changes while the version is being copied, or when it is replaced under the same number."""
    stats = ((path, path.stat()) for path in (version, *version.rglob("*")))
    return frozenset(
        (path, stat.st_size, stat.st_mtime_ns) for path, stat in stats if path == version or path.is_file()
    )


class Watcher:
    """`current` is replaced only by a version that has loaded and warmed up, so it can always answer."""

    current: Servable

    def __init__(self, model_dir: Path) -> None:
        self.model_dir = model_dir
        self._loaded: Stamp | None = None
        self._broken: set[Stamp] = set()
        if (model_dir / "saved_model.pb").exists():
            raise KbzooError(f"{model_dir} is one version: name the folder that holds the numbered versions")
        self.refresh()
        if self._loaded is None:
            raise KbzooError(f"{model_dir} has no version that loads: write one with `kbzoo export --to`")

    def refresh(self) -> None:
        """Move to the highest version that loads, which is a lower one if the current was removed."""
        with suppress(OSError):  # a folder that changes while it is listed is seen at the next look
            for version in version_folders(self.model_dir):
                stamp = _stamp(version)
                if stamp == self._loaded or (stamp not in self._broken and self._load(version, stamp)):
                    return

    def _load(self, version: Path, stamp: Stamp) -> bool:
        try:
            self.current, self._loaded = warmed(version), stamp
        except Exception as error:  # TensorFlow raises a different class for each kind of damage
            self._broken.add(stamp)
            log.warning("%s does not load, and is passed over: %s", version, str(error).partition("\n")[0])
            return False
        log.info("Loaded %s", version)
        return True
