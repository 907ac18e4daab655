"""Offscreen rendering of a MuJoCo scene."""

import weakref

import mujoco
import numpy as np

from ctp_ros.core.errors import CtpError
from ctp_ros.core.types import Pixels


def add_camera(
    spec: mujoco.MjSpec, name: str, position: list[float], target: list[float], fovy: float
) -> None:
    """Adds a fixed camera that looks at `target`, with the world's x to the right."""
    back = np.subtract(position, target)
    up = np.cross(back, [1, 0, 0])
    spec.worldbody.add_camera(name=name, pos=position, xyaxes=[1, 0, 0, *up], fovy=fovy)


class Renderer:
    """Renders RGB images of one size. Use it from the thread that made it.

    Args:
        fast: Draw convex hulls with no shadows, which software rendering does in real time.
    """

    def __init__(self, model: mujoco.MjModel, width: int, height: int, fast: bool) -> None:
        model.vis.quality.offsamples = 0 if fast else 4
        model.vis.quality.shadowsize = 0 if fast else 2048
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        try:
            self._renderer = mujoco.Renderer(model, height, width, max_geom=200)
        except Exception as error:  # Each GL back end has errors of its own.
            raise CtpError(
                f"The simulator cannot render ({error}). On Debian or Ubuntu, install "
                "libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0."
            ) from error
        weakref.finalize(self, self._renderer.close)  # At exit, before EGL itself shuts down.
        self._options = mujoco.MjvOption()
        self._options.flags[mujoco.mjtVisFlag.mjVIS_CONVEXHULL] = fast
        self._options.sitegroup[:] = 0
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._renderer.scene.flags[flag] = not fast

    def render(self, data: mujoco.MjData, camera: str) -> Pixels:
        self._renderer.update_scene(data, camera, self._options)
        pixels: Pixels = self._renderer.render()
        return pixels
