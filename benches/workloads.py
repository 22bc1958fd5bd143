"""The inputs of wide.py: seeded shapes that the solvers were not tuned on, in three sizes."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

# The grid's scale along each axis.
SIZES = {"tiny": 0.3, "usual": 1.0, "ten times": 10 ** (1 / 3)}


@dataclass(frozen=True)
class Call:
    prefix: str
    inputs: dict[str, Any]
    # The differentiable array, and the differentiable outputs. A product takes the first of them. A Jacobian
    # takes all, as tesseract-jax does whichever are used.
    path: str = ""
    outputs: tuple[str, ...] = ()
    endpoint: str = "apply"
    is_job: bool = False
    # For a feature that only the command line has: the words before the file.
    command: tuple[str, ...] = ()

    def array(self) -> Any:
        return reduce(dict.__getitem__, self.path.split("."), self.inputs)

    def with_array(self, array: Any) -> dict[str, Any]:
        def placed(tree: dict[str, Any], key: str, *rest: str) -> dict[str, Any]:
            return {**tree, key: placed(tree[key], *rest) if rest else array}

        return placed(self.inputs, *self.path.split("."))

    def tangent(self) -> np.ndarray:
        return self.array() * (1 - self.array())

    def body(self) -> dict[str, Any]:
        """Its members are in the order of the Python client's arguments."""
        if self.endpoint == "apply":
            return {"inputs": self.inputs}
        if self.endpoint == "abstract_eval":
            return {"inputs": types(self.inputs)}
        name, vector = {
            "vector_jacobian_product": ("vjp", {"cotangent_vector": {self.outputs[0]: np.array(1.0)}}),
            "jacobian_vector_product": ("jvp", {"tangent_vector": {self.path: self.tangent()}}),
            "jacobian": ("jac", {}),
        }[self.endpoint]
        return {
            "inputs": self.inputs,
            f"{name}_inputs": [self.path],
            f"{name}_outputs": list(self.outputs if name == "jac" else self.outputs[:1]),
            **vector,
        }


def types(tree: Any) -> Any:
    if isinstance(tree, np.ndarray):
        return {"shape": tree.shape, "dtype": str(tree.dtype)}
    if isinstance(tree, list):
        return [types(item) for item in tree]
    return {key: types(value) for key, value in tree.items()} if isinstance(tree, dict) else tree


def boulders(usual: list[int], size: str) -> np.ndarray:
    """chi for a heap of balls on the floor, in the middle of a grid that is `usual` at the usual size."""
    shape = [round(count * SIZES[size]) for count in usual]
    points = np.stack(np.meshgrid(*(np.arange(count) + 0.5 for count in shape), indexing="ij"), axis=-1)
    centres = np.random.default_rng(1).uniform([0.2, 0.35, 0], [0.8, 0.55, 0.4], (6, 3)) * shape
    distances = [
        np.linalg.norm(points - centre, axis=-1) for centre in [*centres, np.array([0.5, 0.45, 0]) * shape]
    ]
    return np.clip(0.5 + 0.2 * shape[0] - np.min(distances, axis=0), 0, 1)


def duct(size: str, **more: Any) -> Call:
    inputs = {"chi": boulders([30, 58, 34], size), "inlet_velocity": np.array([0, 0.03, 0]), "reynolds": 25.0}
    return Call("", {**inputs, **more}, "chi", ("pressure_drop", "heat_transfer"))


def study(size: str, **more: Any) -> Call:
    chi = boulders([34, 70, 26], size)
    die = {"kind": "sphere", "center": [0.005, 0.0093, 0], "radius": 0.0015}
    inputs = {
        "duct": {"cell_size": 0.01 / len(chi)},
        "solid": {"chi": chi, "material": "copper"},
        "inlet": {"speed": np.array(0.15)},
        "heat_sources": [{"region": die, "power": np.array(0.1)}],
    }
    temperatures = (
        f"{name}_temperature" for name in ("peak", "smooth_peak", "mean", "bulk_outlet", "junction")
    )
    outputs = (*temperatures, "thermal_resistance", "pressure_drop", "inlet_speed")
    return Call("/study", {**inputs, **more}, "solid.chi", outputs)


def pins(size: str) -> dict[str, Any]:
    """A binary STL of nine leaning pins, with about a triangle for every 30 cells, in a duct."""
    sides = round(80 * SIZES[size] ** 3) + 8
    turn = 2 * np.pi * (np.arange(sides + 1) % sides) / sides
    triangles = []
    for x, y in np.ndindex(3, 3):
        foot, top = np.array([5.0 + 7 * x, 12 + 7 * y, 0]), np.array([5.0 + 7 * x, 14 + 7 * y, 12])
        low, high = (
            end + 2.4 * np.stack([np.cos(turn), np.sin(turn), 0 * turn], axis=1) for end in (foot, top)
        )
        for corners in [
            (low[:-1], low[1:], high[1:]),
            (low[:-1], high[1:], high[:-1]),
            (foot, low[1:], low[:-1]),
            (top, high[:-1], high[1:]),
        ]:
            triangles.append(np.stack(np.broadcast_arrays(*corners), axis=1))
    records = np.zeros(36 * sides, [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    records["corners"] = np.concatenate(triangles)
    stl = base64.b64encode(bytes(80) + len(records).to_bytes(4, "little") + records.tobytes()).decode()
    die = {"kind": "sphere", "center": [0.012, 0.019, 0.001], "radius": 0.002}
    return {
        "duct": {"size": [0.024, 0.048, 0.016], "cell_size": 0.008 / round(13 * SIZES[size])},
        "solid": {"stl": {"base64": stl, "unit": "mm"}},
        "inlet": {"speed": np.array(0.1)},
        "heat_sources": [{"region": die, "power": 0.05}],
    }


def tank(size: str, **more: Any) -> Call:
    """30 steps of a brick that tumbles as it sinks."""
    brick = {"kind": "box", "min_corner": [-0.2, -0.1, -0.15], "max_corner": [0.2, 0.1, 0.15]}
    inputs = {
        "tank": {"size": [1, 1, 1], "cell_size": 1 / round(39 * SIZES[size])},
        "gravity": np.array([0, 0, -9.81]),
        "time_step": 0.005,
        "duration": 0.15,
        "bodies": [
            {"density": 1800, "position": [0.5, 0.5, 0.6], "angular_velocity": [1, 2, 0], "shapes": [brick]}
        ],
    }
    return Call("/tank", {**inputs, **more}, "gravity")


def at(endpoint: str, build: Callable[[str], Call]) -> Callable[[str], Call]:
    return lambda size: replace(build(size), endpoint=endpoint)


DERIVATIVES = {"VJP": "vector_jacobian_product", "JVP": "jacobian_vector_product", "Jacobian": "jacobian"}
ENDPOINTS = {"value": "apply", **DERIVATIVES, "types": "abstract_eval"}
FEATURES: dict[str, Callable[[str], Call]] = {
    **{f"Duct {name}": at(endpoint, duct) for name, endpoint in ENDPOINTS.items()},
    "Duct fields": lambda size: duct(size, fields=["velocity", "density"]),
    "Duct job": lambda size: replace(duct(size), is_job=True),
    **{f"Study {name}": at(endpoint, study) for name, endpoint in ENDPOINTS.items()},
    "Study fields": lambda size: study(size, fields=["velocity", "pressure", "temperature"]),
    "Study of an STL": lambda size: Call("/study", pins(size), "inlet.speed"),
    "Study report": lambda size: replace(study(size), command=("study",)),
    "STL to fractions": lambda size: Call(
        "", pins(size), command=("sample", "-ochi.npy", "--profile=fraction")
    ),
    "STL to distances": lambda size: Call(
        "", pins(size), command=("sample", "-ochi.npy", "--profile=distance")
    ),
    "Tank run": tank,
    "Tank types": at("abstract_eval", tank),
    "Tank fields": lambda size: tank(size, fields=["velocity", "pressure"]),
    "Tank report": lambda size: replace(tank(size), command=("tank",)),
}
