from itertools import combinations

import cv2
import numpy as np
import pytest

from ctp_ros.core.colours import COLOURS, UNLABELLED, behaviour_colour, behaviour_name

# Full dichromacy on linear RGB, from Machado, Oliveira and Fernandes (2009), to two places.
VISIONS = {
    "typical": np.eye(3),
    "protanopia": [[0.15, 1.05, -0.20], [0.11, 0.79, 0.10], [0.00, -0.05, 1.05]],
    "deuteranopia": [[0.37, 0.86, -0.23], [0.28, 0.67, 0.05], [-0.01, 0.04, 0.97]],
    "tritanopia": [[1.26, -0.08, -0.18], [-0.08, 0.93, 0.15], [0.00, 0.69, 0.30]],
}


def seen(colour, vision):
    linear = (np.array(list(bytes.fromhex(colour[1:]))) / 255) ** 2.2
    shifted = np.clip(np.array(VISIONS[vision]) @ linear, 0, 1)
    return cv2.cvtColor(np.float32([[shifted]]), cv2.COLOR_LRGB2Lab)[0, 0]


@pytest.mark.parametrize("vision", VISIONS)
def test_colour_blind_readers_can_tell_the_colours_apart(vision):
    def gap(a, b):
        return np.linalg.norm(seen(a, vision) - seen(b, vision))

    assert gap(*COLOURS[:2]) > 60
    assert min(gap(a, b) for a, b in combinations(COLOURS, 2)) > 12


def test_names_stay_distinct_where_colours_repeat():
    assert len({behaviour_name(label) for label in range(128)}) == 128
    assert (behaviour_name(-1), behaviour_colour(-1)) == ("", UNLABELLED)
