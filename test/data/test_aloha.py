import pickle

import cv2
import h5py
import numpy as np
import pytest

from ctp_ros.core.errors import CtpError
from ctp_ros.core.robot import load_robot
from ctp_ros.data.open import open_dataset

RED = np.tile(np.uint8([220, 30, 10]), (16, 24, 1))


def write(path, value=0.0, jpeg=False, steps=5, images=5):
    with h5py.File(path, "w") as file:
        file["observations/qpos"] = np.full((steps, 14), value)
        file["action"] = np.full((steps, 14), value + 1)
        frame = np.pad(cv2.imencode(".jpg", RED)[1].ravel(), (0, 99)) if jpeg else RED
        file["observations/images/cam_high"] = np.stack([frame] * images)
    return path


@pytest.mark.parametrize("jpeg", [False, True])
def test_episodes_have_the_simulators_joints_and_rgb_images(tmp_path, jpeg):
    for number in (10, 2):
        write(tmp_path / f"episode_{number}.hdf5", number, jpeg)
    dataset = pickle.loads(pickle.dumps(open_dataset(tmp_path)))
    joints = load_robot("sim").joints
    assert dataset.units == {name: joint.unit for name, joint in joints.items()}
    for number, load in zip((2, 10), dataset.episodes, strict=True):
        episode = load()
        assert episode.state.names == episode.action.names == tuple(joints)
        assert (episode.state.values == number).all() and episode.state.times[1] == 0.02
        assert (episode.action.values == number + 1).all()
        frames = list(episode.videos["cam_high"].frames())
        np.testing.assert_allclose(np.int16(frames), [RED] * 5, atol=3)


def test_too_few_images_are_refused(tmp_path):
    with pytest.raises(CtpError, match="3 images of 'cam_high' for 5 steps"):
        open_dataset(write(tmp_path / "e.hdf5", images=3)).episodes[0]()


def test_a_cut_or_foreign_file_is_named(tmp_path):
    path = write(tmp_path / "cut.hdf5")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(CtpError, match=r"cut\.hdf5 cannot be read"):
        open_dataset(path)
    h5py.File(tmp_path / "other.h5", "w").close()
    with pytest.raises(CtpError, match="no table /observations/qpos"):
        open_dataset(tmp_path / "other.h5")
