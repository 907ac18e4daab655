"""The error in the command period while the policy and simulator run, beside a bare sleep loop."""

import json
import subprocess
import sys

import numpy as np
from rclpy.node import Node
from rclpy.qos import HistoryPolicy, QoSProfile
from sensor_msgs.msg import JointState

from benchmarks.harness import live
from benchmarks.rows import Options, Row

# The two loops disturb each other when they wake together, and each trial has another phase.
TRIALS, SECONDS = 5, 3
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


def measure(options: Options, rate: int) -> Row:
    """Both run at once. The controller's times are those at which DDS sent to the driver."""
    with live.Stack(options.scratch) as stack:
        launch = stack.launch(control_rate=rate, viewer=False)
        stack.wait(lambda: "Episode 1," in launch.log, "the first episode")
        # Left in DDS's queue during a trial, so that listening adds little to the load.
        context = stack.node.context
        listener = Node("listener", context=context, start_parameter_services=False)
        qos = QoSProfile(history=HistoryPolicy.KEEP_ALL)
        queue = listener.create_subscription(JointState, "sim/joint_commands", lambda _: None, qos)
        errors = []
        for _ in range(TRIALS):
            loop = [sys.executable, "-c", SLEEP_LOOP, str(rate), str(SECONDS)]
            wakes = np.array(json.loads(subprocess.check_output(loop)))
            taken = iter(lambda: queue.handle.take_message(JointState, True), None)
            sent = np.array([info["source_timestamp"] * 1e-9 for _, info in taken])
            sent = sent[(wakes[0] < sent) & (sent < wakes[-1])]
            errors.append([np.percentile(abs(np.diff(t) - 1 / rate), 99) for t in (sent, wakes)])
        listener.destroy_node()
    ours, bare = (1e3 * np.median(errors, axis=0)).tolist()
    return Row(f"period error at {rate} Hz, p99", "ms", ours, bare, bare / ours, "within 1.5 times")


def run(options: Options) -> list[Row]:
    return [measure(options, rate) for rate in (200, 500)]
