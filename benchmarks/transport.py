"""Three 640x480 cameras at 30 Hz between processes: sets that arrive, and stamp-to-chunk time."""

import sys
import threading
import time

import numpy as np
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image, JointState
from trajectory_msgs.msg import JointTrajectory

from benchmarks.harness import live, rig, tiny
from benchmarks.rows import Options, Row
from ctp_ros.core.readings import stamp_seconds
from ctp_ros.core.robot import load_robot
from ctp_ros.nodes import protocol
from ctp_ros.nodes.process import run_node
from ctp_ros.nodes.sensors import FrameSet, Sensors, image_message

CAMERAS = ("a", "b", "c")
WARM_UP, SETS = 60, 300
ROBOT = {
    "cameras": {name: {"topic": name} for name in CAMERAS},
    "groups": {"arms": {"state_topic": "joints", "joints": {name: {} for name in rig.JOINTS}}},
}


def cameras(ending: threading.Event) -> Node:
    """Publishes best effort once subscribed to, with each set's number as its frame id."""
    node = Node("cameras")
    joints = node.create_publisher(JointState, "joints", 10)
    outputs = [node.create_publisher(Image, name, qos_profile_sensor_data) for name in CAMERAS]
    image = image_message(np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8), 0, "")
    numbers = iter(range(-WARM_UP, SETS + 10))

    def tick() -> None:
        if not all(output.get_subscription_count() for output in outputs):
            return
        if (number := next(numbers, None)) is None:
            return ending.set()
        state = rig.joint_message(time.time(), dict.fromkeys(rig.JOINTS, 0.0))
        joints.publish(state)
        image.header.stamp, image.header.frame_id = state.header.stamp, str(number)
        for output in outputs:
            output.publish(image)

    node.create_timer(1 / 30, tick)
    return node


def receiver(_: threading.Event) -> Node:
    """Prints a line for each whole set that policy_node's subscriptions would give it."""

    def take(frames: FrameSet) -> None:
        numbers = {int(message.header.frame_id) for message in frames.messages.values()}
        if len(numbers) == 1 and 0 <= numbers.pop() < SETS:
            print("whole set", flush=True)

    node = Node("receiver")
    Sensors(node, load_robot(sys.argv[2]), CAMERAS, lambda _: None, take)
    return node


def run(options: Options) -> list[Row]:
    """The baseline is ROS's own localhost setting, without the shipped profile."""
    robot = live.write_robot(options.scratch / "robot.yaml", ROBOT)
    role = (sys.executable, "-m", "benchmarks.transport")

    def share(profile: bool) -> float:
        with live.Stack(options.scratch) as stack:
            if not profile:
                stack.environment = stack.plain
            listener = stack.spawn(*role, "receiver", robot)
            stack.spawn(*role, "cameras").wait()
            return 100 * listener.log.count("whole set") / SETS

    rows = [Row("sets that arrive", "%", share(True), share(False), target="at least 99%")]
    with live.Stack(options.scratch) as stack:
        delays = stack.listen(
            protocol.CHUNK, JointTrajectory, lambda m: time.time() - stamp_seconds(m.header.stamp)
        )
        model = tiny.write_model(options.scratch / "model.onnx", rig.JOINTS, CAMERAS)
        stack.run("policy_node", robot=robot, model=model, replan_rate=30)
        stack.spawn(*role, "cameras").wait()
    for percentile in (50, 99):
        delay = 1e3 * float(np.percentile(delays[WARM_UP:], percentile))
        rows.append(Row(f"stamp to chunk with a trivial model, p{percentile}", "ms", delay))
    return rows


if __name__ == "__main__":
    run_node(sys.argv[1], {"cameras": cameras, "receiver": receiver}[sys.argv[1]])
