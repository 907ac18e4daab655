"""The vision-language path on two_plates: trained, exported and run in closed loop."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.results.store import Store, Trial, configure
from benchmarks.results.tables import successes, table
from benchmarks.results.two_plates import FIRST_SCENE, plates
from ctp_ros.evaluation.collect import collect
from ctp_ros.runtime.session import read_contract

DEMONSTRATIONS, CAMERA_RATE, EPISODES = 600, 2, 30


def tables(store: Store, data: Path) -> Iterator[tuple[str, str]]:
    demos = store.dataset(
        "vlm_demos",
        lambda out: collect("two_plates", DEMONSTRATIONS, out, FIRST_SCENE, CAMERA_RATE),
    )
    model = store.model("vlm", configure("two_plates_vlm"), demos)
    episodes = store.episodes(model, Trial("two_plates", EPISODES))
    row = (f"{read_contract(model).parameters / 1e6:.0f}M", successes(episodes), plates(episodes))
    yield "vlm", table(("Parameters", "Success", "Left / right"), [row])
