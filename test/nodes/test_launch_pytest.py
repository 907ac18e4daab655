"""The launch file, included by another under launch_pytest, where that is installed."""

import pytest

launch_pytest = pytest.importorskip("launch_pytest")

from launch import LaunchDescription  # noqa: E402
from launch.actions import IncludeLaunchDescription, RegisterEventHandler  # noqa: E402
from launch.event_handlers import OnProcessExit  # noqa: E402
from live import Stack, patient_robot  # noqa: E402
from sensor_msgs.msg import JointState  # noqa: E402

from ctp_ros.core.share import share_dir  # noqa: E402


@pytest.fixture
def stack(tmp_path):
    with Stack(tmp_path) as stack:
        stack.exits = {}
        yield stack


@launch_pytest.fixture
def description(stack):
    def note(event, _):
        stack.exits[event.process_name.rpartition("-")[0]] = event.returncode

    robot = patient_robot(stack.folder)
    arguments = {"robot": str(robot), "sim_domain": str(stack.domain), "viewer": "false"}
    file = str(share_dir() / "launch" / "dual_arm.launch.py")
    return LaunchDescription(
        [
            RegisterEventHandler(OnProcessExit(on_exit=note)),
            IncludeLaunchDescription(file, launch_arguments=arguments.items()),
            launch_pytest.actions.ReadyToTest(),
        ]
    )


@pytest.mark.launch(fixture=description)
def test_the_arms_move_and_every_node_exits_cleanly(stack):
    poses = stack.listen("sim/joint_states", JointState, lambda message: message.position)
    stack.wait_for_state("running")
    start = stack.more(poses)[0]
    stack.wait(lambda: max(abs(a - b) for a, b in zip(start, poses[-1], strict=True)) > 0.3)
    yield
    assert stack.exits.keys() >= {"sim_node", "controller_node", "policy_node"}
    assert set(stack.exits.values()) == {0}
