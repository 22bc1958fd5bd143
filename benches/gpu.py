"""A GPU beside its machine's cores, through the server and the command line. It needs NumPy and requests.

cargo build --release
python benches/gpu.py [duct] [study] [tank]
"""

import base64
import subprocess
import sys
import tempfile
from typing import Any

import numpy as np
import requests
from server import BINARY, ROOT, serve, timed

BACKENDS = ("gpu", "cpu")


def encoded(array: np.ndarray) -> dict[str, Any]:
    data = {"buffer": base64.b64encode(array.tobytes()).decode(), "encoding": "base64"}
    return {"object_type": "array", "shape": array.shape, "dtype": str(array.dtype), "data": data}


def sink(side: int) -> dict[str, Any]:
    """Three fins on a base, in a cube."""
    x, y, z = np.meshgrid(*3 * [(np.arange(side) + 0.5) / side], indexing="ij", sparse=True)
    fins = (abs(x - 0.5) < 0.43) & ((z < 0.35) | ((3.5 * x + 0.5) % 1 < 0.5))
    chi = fins & (abs(y - 0.5) < 0.25) & (z > 0.22) & (z < 0.85)
    return {"chi": encoded(chi.astype(float)), "inlet_velocity": [0, 0.02, 0], "reynolds": min(2 * side, 100)}


def value_and_gradient(url: str, side: int) -> float:
    inputs = {"inputs": sink(side)}
    seed = {"vjp_inputs": ["chi"], "vjp_outputs": ["pressure_drop"], "cotangent_vector": {"pressure_drop": 1}}
    session = requests.Session()
    session.headers["Accept"] = "application/json+base64"
    calls = [
        session.prepare_request(requests.Request("POST", f"{url}/{endpoint}", json=body))
        for endpoint, body in [("apply", inputs), ("vector_jacobian_product", inputs | seed)]
    ]
    answers, seconds = timed(lambda: [session.send(call) for call in calls])
    for answer in answers:
        answer.raise_for_status()
    return seconds


def row(name: str, seconds: list[float]) -> None:
    print(f"| {name} |", *(f"{each:.2f} s |" for each in seconds), flush=True)


def duct() -> None:
    with serve("--backend=gpu") as gpu, serve("--backend=cpu") as cpu:
        row("The first solve, 24³", [value_and_gradient(url, 24) for url in (gpu, cpu)])
        for side in (32, 48, 64, 96, 128):
            row(f"Value and gradient, {side}³", [value_and_gradient(url, side) for url in (gpu, cpu)])


def command(name: str, *words: str) -> None:
    def run(backend: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            line = [BINARY, *words, f"--backend={backend}", f"--output={folder}"]
            return timed(lambda: subprocess.run(line, cwd=ROOT, capture_output=True, check=True))[1]

    row(name, [run(backend) for backend in BACKENDS])


def study() -> None:
    for name in ("rough", "normal", "fine"):
        flags = ["--no-sensitivity", f"--resolution={name}"]
        command(f"The 40 mm sink, `{name}`", "study", "examples/heat_sink.toml", *flags)


def tank() -> None:
    for name, seconds in [("swimmer", 2), ("robot", 0.1), ("robot", 2)]:
        flags = ["--frames=0", f"--duration={seconds}"]
        command(f"{seconds} s of `{name}`", "tank", f"examples/tank/{name}.toml", *flags)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (duct, study, tank)}
    print("| Job | GPU | CPU |")
    for part in sys.argv[1:] or parts:
        parts[part]()
