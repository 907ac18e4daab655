"""The error in the command period while the policy and simulator run, beside a bare sleep loop."""

import json
import subprocess
import sys

import numpy as np

from benchmarks.harness import live
from benchmarks.rows import Options, Row
from ctp_ros.core.readings import stamp_seconds
from ctp_ros.data.bag import Bag
from ctp_ros.nodes import protocol

SECONDS = 15
# Absolute deadlines, and the priority that the controller takes where it may.
SLEEP_LOOP = """
import contextlib, json, os, sys, time
with contextlib.suppress(PermissionError):
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(20))
rate, seconds = map(int, sys.argv[1:])
began, wakes = time.monotonic(), []
for tick in range(rate * seconds):
    time.sleep(max(0, began + tick / rate - time.monotonic()))
    wakes.append(time.time())
print(json.dumps(wakes))
"""


def run(options: Options) -> list[Row]:
    """Both run at once. The controller's times are its commands' stamps, in a bag of the run."""
    rows = []
    for rate in (200, 500):
        folder = options.scratch / f"bag_{rate}"
        with live.Stack(options.scratch) as stack:
            launch = stack.launch(control_rate=rate, viewer=False, record=folder)
            stack.wait(lambda: "Episode 1," in launch.log, "the first episode")  # noqa: B023
            loop = [sys.executable, "-c", SLEEP_LOOP, str(rate), str(SECONDS)]
            wakes = np.array(json.loads(subprocess.check_output(loop)))
            launch.interrupt()
        bag = Bag(folder)
        commands = bag.messages(bag.locate([protocol.COMMAND]).values())
        stamps = np.array([stamp_seconds(each.decode().header.stamp) for each in commands])
        gaps = np.diff(stamps[(stamps > wakes[0]) & (stamps < wakes[-1])])
        # No commands are sent between episodes.
        ours, bare = (
            1e3 * float(np.percentile(np.abs(each - 1 / rate), 99))
            for each in (gaps[gaps < 0.3], np.diff(wakes))
        )
        name = f"period error at {rate} Hz, p99"
        rows.append(Row(name, "ms", ours, bare, bare / ours, "within 1.5 times"))
    return rows
