"""Demonstrations, in the one shape that every reader gives and training takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ctp_ros.core.types import Floats, Pixels, Trajectory


@dataclass(frozen=True)
class Video:
    """One camera's part of an episode.

    Attributes:
        times: (F,) increasing capture times.
        frames: Decodes the F RGB frames in order, cropped but not resized.
    """

    times: Floats
    frames: Callable[[], Iterator[Pixels]]


@dataclass(frozen=True)
class Episode:
    """One demonstration. State, action and videos share a clock, and may differ in rate.

    Attributes:
        changes: The times at which another instruction takes over, each with its text.
    """

    name: str
    state: Trajectory
    action: Trajectory
    videos: Mapping[str, Video]
    instruction: str = ""
    changes: tuple[tuple[float, str], ...] = ()


@dataclass(frozen=True)
class Dataset:
    """Episodes that share joints and cameras.

    Attributes:
        episodes: One loader per episode, so that only the episode in use is in memory.
        cameras: Every camera that the set declares. An episode may lack its video.
        units: The unit of each joint whose unit is known.
        notes: What a user should know about how the files were read.
    """

    format: str
    episodes: Sequence[Callable[[], Episode]]
    cameras: tuple[str, ...]
    units: Mapping[str, str]
    notes: tuple[str, ...] = ()
