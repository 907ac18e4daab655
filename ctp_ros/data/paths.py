"""Lists the files of a data set in the order that people number them."""

import re
from collections.abc import Iterable
from pathlib import Path


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sorts episode_2 before episode_10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda m: m[0].zfill(24), str(path)))


def visible(folder: Path) -> list[Path]:
    """A folder's entries, less hidden ones such as the ._ files that macOS adds to a copy."""
    return natural_order(each for each in folder.iterdir() if not each.name.startswith("."))
