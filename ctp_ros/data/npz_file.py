"""Opens the arrays of a .npz file without holding them in memory."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import numpy as np


def open_npz(path: Path) -> Mapping[str, Any]:
    """Each array, mapped from an unpacked copy that lasts as long as the array does.

    An array of Python objects would need pickle, and raises ValueError.
    """
    arrays = {}
    with ZipFile(path) as archive, TemporaryDirectory(prefix="ctp_npz_") as folder:
        for index, name in enumerate(archive.namelist()):
            copy = Path(folder, f"{index}.npy")
            with archive.open(name) as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
            arrays[name.removesuffix(".npy")] = np.lib.format.open_memmap(copy, mode="r")
    return arrays
