"""policy_node's time from process start to ready, and its memory while it plans."""

import time
from statistics import median

import psutil
from trajectory_msgs.msg import JointTrajectory

from benchmarks.harness import live
from benchmarks.rows import Options, Row
from ctp_ros.nodes import protocol

TRIALS = 3


def run(options: Options) -> list[Row]:
    """Ready is the first chunk, with the shipped model, on a simulator that is already running."""
    seconds, megabytes = [], []
    with live.Stack(options.scratch) as stack:
        chunks = stack.listen(protocol.CHUNK, JointTrajectory, lambda _: time.monotonic())
        stack.run("sim_node")
        stack.wait(lambda: stack.node.count_publishers("sim/joint_states"), "the simulator")
        time.sleep(1)
        for _ in range(TRIALS):
            chunks.clear()
            began = time.monotonic()
            policy = stack.run("policy_node", model="two_plates", provider="cpu")
            stack.more(chunks, 30)
            seconds.append(chunks[0] - began)
            megabytes.append(psutil.Process(policy.pid).memory_info().rss / 1e6)
            policy.interrupt()
    return [
        Row("policy_node, start to first chunk", "s", median(seconds), target="under 3 s"),
        Row("policy_node, resident memory", "MB", max(megabytes), target="under 400 MB"),
    ]
