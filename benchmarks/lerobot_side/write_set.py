"""Runs in LeRobot's environment: writes arrays as a video data set of two episodes.

Usage: write_set.py ARRAYS.npz FOLDER
"""

import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

if __name__ == "__main__":
    arrays = dict(np.load(sys.argv[1]))
    features = {
        name: {"dtype": "video", "shape": rows.shape[1:], "names": ["height", "width", "channels"]}
        if rows.ndim == 4
        else {"dtype": "float32", "shape": rows.shape[1:], "names": None}
        for name, rows in arrays.items()
    }
    dataset = LeRobotDataset.create("local/set", fps=30, features=features, root=sys.argv[2])
    for episode in np.array_split(np.arange(len(arrays["action"])), 2):
        for row in episode:
            dataset.add_frame({name: rows[row] for name, rows in arrays.items()} | {"task": "pick"})
        dataset.save_episode()
    dataset.finalize()
