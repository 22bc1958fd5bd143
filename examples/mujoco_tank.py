"""Put a MuJoCo model in plenum's water.

    plenum serve &
    python examples/mujoco_tank.py examples/tank/swimmer.xml --gait --duration 8

MuJoCo owns the bodies, and a simulation on the server owns the water. In your own loop, make a `Tank` and
call its `step` in place of `mujoco.mj_step`.
"""

import argparse
import base64
import http.client
import json
import os
import time
import uuid
import warnings
from collections.abc import Callable, Collection
from typing import Any, Self
from urllib.parse import urlsplit

import mujoco
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Json = dict[str, Any]
Control = Callable[[mujoco.MjData], None]
MOST_PASSES = 50


def shape(model: mujoco.MjModel, geom: int) -> Json:
    """A geom in plenum's words, in its body's frame."""
    size, kind = (
        model.geom_size[geom],
        mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower(),
    )
    pose = {"position": model.geom_pos[geom].tolist(), "orientation": model.geom_quat[geom].tolist()}
    if kind == "mesh":
        mesh = model.geom_dataid[geom]
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
        records = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
        records["corners"] = model.mesh_vert[model.mesh_vertadr[mesh] + faces]
        stl = bytes(80) + len(faces).to_bytes(4, "little") + records.tobytes()
        return {"kind": "mesh", "base64": base64.b64encode(stl).decode(), "unit": "m", **pose}
    rod = {"center": [0, 0, 0], "axis": [0, 0, 1], "radius": size[0], "half_length": size[1]}
    known = {
        "sphere": {"center": [0, 0, 0], "radius": size[0]},
        "box": {"min_corner": (-size).tolist(), "max_corner": size.tolist()},
        "ellipsoid": {"center": [0, 0, 0], "radii": size.tolist()},
        "capsule": rod,
        "cylinder": rod,
    }
    if kind not in known:
        raise ValueError(f"geom {model.geom(geom).name or geom} is a {kind}, which the water cannot see")
    return {"kind": "placed", "operand": {"kind": kind, **known[kind]}, **pose}


def shapes(model: mujoco.MjModel, body: int) -> list[Json]:
    """The body's collision geoms. Planes act on contacts only."""
    collides = (model.geom_contype | model.geom_conaffinity) != 0
    is_wet = collides & (model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE)
    return [shape(model, int(geom)) for geom in np.flatnonzero(is_wet & (model.geom_bodyid == body))]


def packed(array: Array) -> Json:
    data = {"buffer": base64.b64encode(array.tobytes()).decode(), "encoding": "base64"}
    return {"shape": array.shape, "dtype": "float64", "data": data}


class Tank:
    """Water around a model. `inputs` are those of a simulation, less what the model gives.

    By default MuJoCo's mobility is posted, and one pass is stable for bodies of any density. With `iterate`,
    each step is instead repeated until the wrenches agree, which any engine can do. The water does not see
    the bodies named in `hidden`; it refuses any other that is under two cells long.
    """

    def __init__(
        self,
        url: str,
        model: mujoco.MjModel,
        inputs: Json,
        iterate: bool = False,
        hidden: Collection[str] = (),
    ) -> None:
        if model.opt.density or model.opt.viscosity:
            raise ValueError("the model has a fluid of its own; set its density and viscosity to zero")
        address = urlsplit(url)
        connect = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
        self.connection, self.path = connect(address.netloc), address.path.rstrip("/") + "/tank/simulations"
        self.headers = {"Accept": "application/json", "Idempotency-Key": uuid.uuid4().hex}
        if token := os.environ.get("PLENUM_TOKEN"):
            self.headers["Authorization"] = f"Bearer {token}"

        self.model, self.iterate, self.start = model, iterate, mujoco.MjData(model)
        self.substeps = max(1, round(inputs["time_step"] / model.opt.timestep))
        self.time_step = self.substeps * model.opt.timestep
        seen = sorted(set(range(1, model.nbody)) - {model.body(name).id for name in hidden})
        wet = {body: found for body in seen if (found := shapes(model, body))}
        if not wet:
            raise ValueError("no body has a collision geom for the water to see")
        self.bodies, self.steps, self.passes = np.array(list(wet)), 0, 0
        # The water's force and torque on each of the bodies, to be applied in the next step.
        # The first guess is that the water holds them up, which cannot put them far from where they will be.
        self.wrenches = np.outer(model.body_mass[self.bodies], [*-model.opt.gravity, 0, 0, 0])
        bodies = [
            {
                "name": model.body(body).name or f"#{body}",
                "shapes": found,
                "center_of_mass": model.body_ipos[body].tolist(),
            }
            for body, found in wet.items()
        ]
        own = {"bodies": bodies, "obstacles": shapes(model, 0), "gravity": model.opt.gravity.tolist()}
        self.path += (
            "/" + self.call("POST", "", {"inputs": inputs | own | {"time_step": self.time_step}})["id"]
        )

    def call(self, method: str, route: str, body: Json | None = None) -> Json:
        """Every request may be repeated, so a connection that was dropped while idle is tried again."""
        payload = json.dumps(body).encode() if body else None
        for is_last in (False, True):
            try:
                self.connection.request(method, self.path + route, payload, self.headers)
                reply = self.connection.getresponse()
                break
            except ConnectionError:
                self.connection.close()
                if is_last:
                    raise
        text = reply.read()
        if reply.status >= 400:
            raise RuntimeError(f"{reply.status}: {text.decode()}")
        if warning := reply.getheader("Plenum-Warning"):
            warnings.warn(warning, stacklevel=1)
        # A balancer's cookie keeps the simulation's requests on its replica.
        if cookie := reply.getheader("Set-Cookie"):
            self.headers["Cookie"] = cookie.split(";")[0]
        return json.loads(text or "{}")

    def mobility(self, data: mujoco.MjData, jacobian: Array) -> Array:
        """J (M + dt kd + dt^2 kp + contacts)^-1 J^T: the change of the twists for each unit of impulse."""
        model, dt = self.model, self.time_step
        matrix = np.empty((model.nv, model.nv))
        mujoco.mj_fullM(model, data, matrix)
        matrix.flat[:: model.nv + 1] += dt * model.dof_damping + dt**2 * model.jnt_stiffness[model.dof_jntid]
        if model.nu:
            moments = np.empty((model.nu, model.nv))
            mujoco.mju_sparse2dense(
                moments, data.actuator_moment, data.moment_rownnz, data.moment_rowadr, data.moment_colind
            )
            low, high = model.actuator_forcerange.T
            is_free = (model.actuator_forcelimited == 0) | (
                (low < data.actuator_force) & (data.actuator_force < high)
            )
            gains = np.maximum(-model.actuator_biasprm[:, 1:3] @ [dt**2, dt], 0) * is_free
            matrix += moments.T * gains @ moments
        if data.nefc:
            rows = np.empty((model.nv, data.nefc))
            for row, unit in zip(rows, np.eye(model.nv), strict=True):
                mujoco.mj_mulJacVec(model, data, row, unit)
            matrix += rows * (data.efc_D * (data.efc_force != 0)) @ rows.T
        return jacobian @ np.linalg.solve(matrix, jacobian.T)

    def advance(self, data: mujoco.MjData, control: Control | None) -> None:
        """From the start of the step to its end, under the wrenches."""
        mujoco.mj_copyData(data, self.model, self.start)
        data.xfrc_applied[self.bodies] += self.wrenches
        for _ in range(self.substeps):
            if control:
                control(data)
            mujoco.mj_step(self.model, data)
        mujoco.mj_forward(self.model, data)
        data.xfrc_applied = self.start.xfrc_applied

    def post(self, data: mujoco.MjData) -> Json:
        jacobian = np.empty((len(self.bodies), 2, 3, self.model.nv))
        for body, (linear, angular) in zip(self.bodies, jacobian, strict=True):
            mujoco.mj_jacBodyCom(self.model, data, linear, angular, body)
        twists = jacobian @ data.qvel
        motion = {
            "position": data.xpos[self.bodies],
            "orientation": data.xquat[self.bodies],
            "velocity": twists[:, 0],
            "angular_velocity": twists[:, 1],
            "applied_force": self.wrenches[:, :3],
            "applied_torque": self.wrenches[:, 3:],
        }
        if not self.iterate:
            motion["mobility"] = self.mobility(data, jacobian.reshape(self.wrenches.size, -1))
        body = {name: packed(array) for name, array in motion.items()}
        reply = self.call("POST", f"/steps/{self.steps}", body | {"commit": not self.iterate})
        self.wrenches = np.hstack([reply[name]["data"]["buffer"] for name in ("next_force", "next_torque")])
        self.passes += 1
        return reply

    def step(self, data: mujoco.MjData, control: Control | None = None) -> Json:
        """Advances `data` by one step of the water. `control` may be called more than once for a time."""
        mujoco.mj_copyData(self.start, self.model, data)
        for _ in range(MOST_PASSES):
            self.advance(data, control)
            reply = self.post(data)
            if reply["converged"]["data"]["buffer"]:
                break
        else:
            raise RuntimeError(f"step {self.steps} did not converge in {MOST_PASSES} passes")
        if self.iterate:
            self.call("POST", f"/steps/{self.steps}/commit")
        else:
            self.advance(data, control)
        self.steps += 1
        return reply

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.call("DELETE", "")
        self.connection.close()


def gait(data: mujoco.MjData) -> None:
    """A wave from the first actuator to the last."""
    joints = np.arange(1, data.ctrl.size + 1)
    data.ctrl = min(data.time, 1) * 0.5 * np.sin(2 * np.pi * 1.2 * data.time - joints)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="an MJCF file, with the custom numerics tank_origin and tank_size")
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--cell-size", type=float, default=1 / 24)
    parser.add_argument("--viscosity", type=float, default=0.1)
    parser.add_argument("--duration", type=float, default=2)
    parser.add_argument("--gait", action="store_true", help="drive the actuators with a travelling wave")
    parser.add_argument("--iterate", choices=["iqn_ils", "aitken", "fixed"], help="in place of the mobility")
    flags = parser.parse_args()

    model = mujoco.MjModel.from_xml_path(flags.model)
    data = mujoco.MjData(model)
    if model.nkey:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    box = {name: model.numeric(f"tank_{name}").data.tolist() for name in ("origin", "size")}
    inputs = {
        "tank": box | {"cell_size": flags.cell_size},
        "fluid": {"density": 1000, "viscosity": flags.viscosity},
        "time_step": 1 / 60,
        "coupling": {"method": flags.iterate},
    }
    with Tank(flags.url, model, inputs, iterate=bool(flags.iterate)) as tank:
        started = time.perf_counter()
        while data.time < flags.duration - tank.time_step / 2:
            tank.step(data, gait if flags.gait else None)
            if tank.steps % 30 == 0:
                print(f"{data.time:5.2f} s: the centre of mass is at {data.subtree_com[1].round(3)}")
        pace = data.time / (time.perf_counter() - started)
        print(f"{tank.steps} steps in {tank.passes} passes, at {pace:.1f} times real time")


if __name__ == "__main__":
    main()
