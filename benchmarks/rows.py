"""What every benchmark takes and gives."""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory


@dataclass(frozen=True)
class Options:
    """`data` is the folder of public data sets; `scratch` is removed after the benchmark."""

    data: Path | None
    scratch: Path


@dataclass(frozen=True)
class Row:
    """One measurement. `speedup` above 1 is in our favour; `target` is in words."""

    name: str
    unit: str
    ours: float
    baseline: float | None = None
    speedup: float | None = None
    target: str = ""


def measure(name: str, data: Path | None) -> list[Row]:
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        return import_module(f"benchmarks.{name}").run(Options(data, Path(scratch)))


def median_ms(call: Callable[[], object], repeats: int) -> float:
    """The median time of `call`, after a tenth as many calls to warm up."""
    times = []
    for _ in range(repeats + repeats // 10 + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * median(times[-repeats:])
