import numpy as np
import pytest
from tiny import make_contract

from ctp_ros.core.errors import CtpError
from ctp_ros.runtime.timing import Pacer, check_rates


@pytest.mark.parametrize(("source", "rate"), [(30, 10), (30, 30), (50, 30), (500, 7), (10, 30)])
def test_the_pacer_keeps_the_average_rate_through_jitter(source, rate):
    stamps = np.arange(20 * source) / source
    stamps += np.random.default_rng(0).uniform(-0.001, 0.001, len(stamps))
    pacer = Pacer(rate)
    assert sum(map(pacer.due, stamps)) == pytest.approx(20 * min(source, rate), abs=1)


def test_the_pacer_follows_a_clock_that_jumps_back():
    pacer = Pacer(10)
    assert [pacer.due(stamp) for stamp in (100, 100.03, 5, 5.03, 5.1)] == [1, 0, 1, 0, 1]


def test_inference_slower_than_the_chunk_is_refused_with_both_figures():
    with pytest.raises(CtpError, match=r"800 ms.*500 ms"):
        check_rates(make_contract(horizon=16, rate=30.0), 10, 0.8)


@pytest.mark.parametrize("rate", [0, -1, float("nan"), 1e4, 0.5])
def test_impossible_replan_rates(rate):
    with pytest.raises(CtpError, match="replan rate"):
        check_rates(make_contract(), rate, 0.01)
