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
from ctp_ros.nodes import protocol

# At 500 Hz, under the 5,000 messages that Fast DDS queues.
SECONDS = 9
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
    """Both run at once. The controller's times are those at which DDS sent its commands."""
    with live.Stack(options.scratch) as stack:
        launch = stack.launch(control_rate=rate, viewer=False)
        stack.wait(lambda: "Episode 1," in launch.log, "the first episode")
        # Left in DDS's queue until the end, so that listening adds little to the load.
        context = stack.node.context
        listener = Node("listener", context=context, start_parameter_services=False)
        qos = QoSProfile(history=HistoryPolicy.KEEP_ALL)
        queue = listener.create_subscription(JointState, protocol.COMMAND, lambda _: None, qos)
        loop = [sys.executable, "-c", SLEEP_LOOP, str(rate), str(SECONDS)]
        wakes = np.array(json.loads(subprocess.check_output(loop)))
        launch.interrupt()
        taken = iter(lambda: queue.handle.take_message(JointState, True), None)
        sent = np.array([info["source_timestamp"] * 1e-9 for _, info in taken])
        listener.destroy_node()
    ours, bare = (
        1e3 * float(np.percentile(np.abs(np.diff(times) - 1 / rate), 99)) for times in (sent, wakes)
    )
    name = f"period error at {rate} Hz over {len(sent)} commands, p99"
    return Row(name, "ms", ours, bare, bare / ours, "within 1.5 times")


def run(options: Options) -> list[Row]:
    return [measure(options, rate) for rate in (200, 500)]
