"""The default config on a real robot's demonstrations: held-out error against two baselines."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.results.store import Store, configure
from benchmarks.results.tables import table

FOLDER = "teleop/g1_pick_bottle_v21"
# The defaults were chosen on split 0.
DATA = {"cameras": [], "split": 1}


def tables(store: Store, data: Path) -> Iterator[tuple[str, str]]:
    model = store.model("g1", configure("auto", data=DATA), data / FOLDER)
    errors = json.loads(model.with_name("report.json").read_text())["rms_error"]
    rows = [(name.replace("_", " ").capitalize(), f"{error:.3f}") for name, error in errors.items()]
    yield "g1", table(("Prediction", "RMS error"), rows)
