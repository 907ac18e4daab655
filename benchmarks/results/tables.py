"""Intervals and Markdown tables. Every interval is a 95% one."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import stats

from benchmarks.results.store import Episodes


def column(runs: Sequence[Episodes], key: str) -> np.ndarray:
    """(training seeds, episodes) values."""
    return np.array([[episode[key] for episode in run] for run in runs], float)


def interval(values: np.ndarray) -> tuple[float, float]:
    """A bootstrap of the mean that resamples both the training seeds and the episodes."""
    rng = np.random.default_rng(0)
    rows, columns = (rng.integers(size, size=(2000, size)) for size in values.shape)
    means = values[rows[:, :, None], columns[:, None]].mean(axis=(1, 2))
    return tuple(np.quantile(means, [0.025, 0.975]))


def mean(values: np.ndarray, form: str = ".3f") -> str:
    low, high = interval(values)
    return f"{values.mean():{form}} [{low:{form}}, {high:{form}}]"


def successes(episodes: Episodes) -> str:
    """The count, with Wilson's interval."""
    count = sum(episode["success"] for episode in episodes)
    low, high = stats.binomtest(count, len(episodes)).proportion_ci(method="wilson")
    return f"{count} of {len(episodes)} [{low:.0%}, {high:.0%}]"


def gain(ours: Sequence[Episodes], baseline: Sequence[Episodes]) -> str:
    """The paired difference in score."""
    return mean(column(ours, "score") - column(baseline, "score"), "+.3f")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
