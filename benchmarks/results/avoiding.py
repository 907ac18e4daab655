"""D3IL Avoiding, reconstructed: success and variety of routes."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy.stats import entropy

from benchmarks.avoiding_arrays import convert
from benchmarks.results.store import Episodes, Store, Trial, configure
from benchmarks.results.tables import gain, successes, table
from ctp_ros.runtime.session import read_contract
from ctp_ros.sim.avoiding import PILLARS, STEP, Avoiding

EPISODES = 480
PICTURE = Path(__file__).parents[2] / "docs" / "images" / "avoiding.png"
DECODERS = {
    "`etbt`, sampling (default)": ("etbt", "sample"),
    "`etbt`, likeliest": ("etbt", "likeliest"),
    "`etbt-paper`": ("etbt-paper", "sample"),
    "argmax": ("argmax", "sample"),
}


def tables(store: Store, data: Path) -> Iterator[tuple[str, str]]:
    arrays = store.folder / "avoiding.npz"
    if not arrays.exists():
        convert(data / "avoiding_demos.npz", arrays)
    model = store.model("avoiding", configure("avoiding"), arrays)
    size = f"{read_contract(model).parameters / 1e6:.2f}M"

    def run(steps: int, decoder: str, forks: str) -> Episodes:
        return store.episodes(model, Trial("avoiding", EPISODES, decoder, forks, 1 / STEP / steps))

    rows = []
    for steps in (8, 2):
        for name, settings in DECODERS.items():
            episodes = run(steps, *settings)
            routes = Counter(episode["mode"] for episode in episodes if episode["success"])
            spread = entropy(list(routes.values()), base=len(Avoiding.modes))
            difference = gain([episodes], [run(steps, *DECODERS["argmax"])])
            rows.append(
                (steps, name, successes(episodes), len(routes), f"{spread:.2f}", difference)
            )
    header = ("Steps per plan", f"Decoder ({size} parameters)", "Success", "Routes", "Entropy")
    yield "avoiding", table((*header, "Against argmax"), rows)
    plot({forks: run(8, "etbt", forks) for forks in ("sample", "likeliest")})


def plot(runs: dict[str, Episodes]) -> None:
    figure = Figure((7, 4.2), layout="constrained")
    for axes, (forks, episodes) in zip(
        figure.subplots(1, 2, sharex=True), runs.items(), strict=True
    ):
        for episode in episodes:
            style = (
                {"color": "#0072B2", "alpha": 0.15} if episode["success"] else {"color": "#D55E00"}
            )
            axes.plot(*np.transpose(episode["path"]), linewidth=0.6, **style)
        for x, y, radius in PILLARS:
            axes.add_patch(Circle((x, y), radius, color="0.3"))
        axes.set(title=f"--forks {forks}", aspect="equal", xticks=[], yticks=[])
    figure.savefig(PICTURE, dpi=90)
