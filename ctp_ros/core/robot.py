"""The robot file: which topics carry which joints and cameras, and the limits to keep."""

from pathlib import Path
from typing import Literal

from msgspec import field

from ctp_ros.core.settings import Finite, NonNegative, Positive, Settings, load_settings
from ctp_ros.core.share import find_file


class Wire(Settings, frozen=True):
    """How a joint appears on one of a driver's topics.

    Attributes:
        name: The driver's name for it, if that differs from the robot file's.
        range: The driver's values that stand for 0 and for 1.
    """

    name: str | None = None
    range: tuple[Finite, Finite] = (0.0, 1.0)


class Limits(Settings, frozen=True):
    """Bounds on a joint's command, in the joint's unit and seconds.

    Attributes:
        tracking: The largest gap allowed between the command and the measured position.
    """

    position: tuple[Finite, Finite] | None = None
    velocity: Positive | None = None
    acceleration: Positive | None = None
    jerk: Positive | None = None
    tracking: Positive | None = None


class Joint(Settings, frozen=True):
    """One joint: its own limits, and how it appears on the state, command and action topics."""

    unit: Literal["rad", "m", "fraction"] = "rad"
    limits: Limits = Limits()
    state: Wire = Wire()
    command: Wire = Wire()
    action: Wire = Wire()


class Adapter(Settings, frozen=True):
    """Where a group's commands go, and in which form."""

    type: Literal[
        "joint_state",
        "joint_trajectory",
        "forward_position",
        "gripper_command",
        "parallel_gripper_command",
        "interbotix_group",
        "interbotix_single",
    ]
    topic: str


class Group(Settings, frozen=True):
    """Joints that share a driver.

    Attributes:
        state_topic: The JointState topic of the measured positions.
        action_topic: The JointState topic that holds the action in demonstrations: a leader arm,
            or a command. By default, the measured positions.
        adapter: Absent for joints that are only observed.
        limits: Defaults for the group's joints.
    """

    state_topic: str
    joints: dict[str, Joint]
    kind: Literal["arm", "gripper"] = "arm"
    action_topic: str | None = None
    adapter: Adapter | None = None
    limits: Limits = Limits()


class Camera(Settings, frozen=True):
    """One camera.

    Attributes:
        compressed: Whether the topic carries CompressedImage.
        latency: Seconds by which its stamps trail the capture.
        crop: x, y, width and height of the region to use, in pixels.
    """

    topic: str
    compressed: bool = False
    latency: NonNegative = 0.0
    crop: tuple[int, int, int, int] | None = None


class Robot(Settings, frozen=True):
    """A robot file. The keys of `cameras` and of each group's `joints` are a model's names."""

    groups: dict[str, Group]
    cameras: dict[str, Camera] = field(default_factory=dict)
    format: Literal[1] = 1

    @property
    def joints(self) -> dict[str, Joint]:
        return {name: j for group in self.groups.values() for name, j in group.joints.items()}


def load_robot(name: str | Path) -> Robot:
    """Reads a robot file, given its path or the name of a shipped one."""
    return load_settings(find_file(name, "robot file", "config/robots", ".yaml"), Robot)
