"""Distances between the collision shapes of a posed URDF, through FCL."""

import fcl
import mujoco

from ctp_ros.control.kinematics import Kinematics
from ctp_ros.core.types import Floats

_KINDS = mujoco.mjtGeom


class Distances:
    """MuJoCo's own query can report two separate boxes as touching, so it gives only depths."""

    def __init__(self, kinematics: Kinematics) -> None:
        self._kinematics = kinematics
        model = kinematics.model
        self._objects = {
            geom: fcl.CollisionObject(_geometry(model, geom))
            for geom in range(model.ngeom)
            if model.geom_type[geom] != _KINDS.mjGEOM_PLANE
        }
        self._request = fcl.DistanceRequest()
        self._placed: set[int] = set()

    def place(self, pose: Floats) -> None:
        self._kinematics.place(pose)
        self._placed.clear()

    def between(self, first: int, second: int) -> float:
        """Metres between two of MuJoCo's shapes, negative if they overlap. A plane comes first."""
        model, data = self._kinematics.model, self._kinematics.data
        if first not in self._objects:
            return float(mujoco.mj_geomDistance(model, data, first, second, 1.0, None))
        for geom in {first, second} - self._placed:
            self._objects[geom].setRotation(data.geom_xmat[geom].reshape(3, 3))
            self._objects[geom].setTranslation(data.geom_xpos[geom])
            self._placed.add(geom)
        pair = self._objects[first], self._objects[second]
        if (distance := fcl.distance(*pair, self._request, fcl.DistanceResult())) > 0:
            return float(distance)
        return min(float(mujoco.mj_geomDistance(model, data, first, second, 0.0, None)), -1e-6)


def _geometry(model: mujoco.MjModel, geom: int) -> fcl.CollisionGeometry:
    kind, size = model.geom_type[geom], model.geom_size[geom]
    if kind == _KINDS.mjGEOM_BOX:
        return fcl.Box(*(2 * size))
    if kind == _KINDS.mjGEOM_SPHERE:
        return fcl.Sphere(size[0])
    if kind == _KINDS.mjGEOM_CYLINDER:
        return fcl.Cylinder(size[0], 2 * size[1])
    if kind == _KINDS.mjGEOM_CAPSULE:
        return fcl.Capsule(size[0], 2 * size[1])
    mesh = model.geom_dataid[geom]
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    surface = fcl.BVHModel()
    surface.beginModel(len(faces), len(vertices))
    surface.addSubModel(vertices.astype(float), faces)
    surface.endModel()
    return surface
