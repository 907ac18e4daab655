"""Opens demonstrations in any supported format."""

from pathlib import Path

from ctp_ros.core.errors import CtpError
from ctp_ros.core.robot import Robot
from ctp_ros.data.episode import Dataset


def open_dataset(
    path: str | Path, robot: Robot | None = None, rate: float | None = None
) -> Dataset:
    """The demonstrations at `path`.

    Args:
        robot: Maps a bag's topics. Bags that ctp_ros wrote carry their own.
        rate: Rows per second, for formats that store no time: zarr, npz and ALOHA.
    """
    path = Path(path).expanduser()
    if path.suffix in (".npz", ".zarr"):
        from ctp_ros.data.arrays import open_arrays

        return open_arrays(path, rate)
    from ctp_ros.data.bag import find_bags
    from ctp_ros.data.bag_episodes import open_bags

    if not (bags := find_bags(path)):
        raise CtpError(f"There are no demonstrations at {path}.")
    return open_bags(bags, robot)
