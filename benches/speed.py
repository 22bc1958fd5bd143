"""The duct solver's speed beside lbmpy, in one run. docs/performance.md has the method.

pip install -r tests/requirements.txt -r benches/requirements.txt
cargo build --release
python benches/speed.py [kernels] [gradient] [shapes] [warm] [memory]
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from server import BINARY, ROOT, serve, timed
from tesseract_core import Tesseract

PEER_PYTHON = os.environ.get("PEER_PYTHON", sys.executable)


def ours(*words: object) -> Any:
    command = ["cargo", "bench", "--quiet", "--bench", "solver", "--", *map(str, words)]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def lbmpy(shape: Sequence[int], precision: str, *flags: str) -> float:
    """MLUPS of its best in-place variant."""
    variants = "--only=aa+raw+cse,aa+pad+raw+cse,esotwist+pad+raw+cse"
    script = str(ROOT / "benches/lbmpy_step.py")
    command = [PEER_PYTHON, script, *map(str, shape), precision, variants, "--seconds=0.5", *flags]
    return float(subprocess.check_output(command).split()[-1])


def sampled(shape: Sequence[int], size: Sequence[float], distance: Callable[..., np.ndarray]) -> np.ndarray:
    """chi, by smootherstep, of a signed distance over a box from the origin to `size`."""
    axes = [(np.arange(count) + 0.5) * length / count for count, length in zip(shape, size, strict=True)]
    width = (np.prod(size) / np.prod(shape)) ** (1 / 3)
    t = np.clip(0.5 - distance(*np.meshgrid(*axes, indexing="ij")) / width, 0, 1)
    return t**3 * (6 * t**2 - 15 * t + 10)


def box(points: Sequence[np.ndarray], low: Sequence[float], high: Sequence[float]) -> np.ndarray:
    beyond = np.array([np.maximum(a - p, p - b) for p, a, b in zip(points, low, high, strict=True)])
    return np.linalg.norm(np.maximum(beyond, 0), axis=0) + np.minimum(beyond.max(axis=0), 0)


def starter_sink(side: int) -> np.ndarray:
    def distance(*points: np.ndarray) -> np.ndarray:
        fins = [box(points, [x - 0.15, 0.6, 0.3], [x + 0.15, 1.8, 1.15]) for x in (0.45, 1.05, 1.65)]
        return np.min([*fins, box(points, [0.15, 0.6, 0.3], [1.95, 1.8, 0.48])], axis=0)

    return sampled((side, 2 * side, side), (2.1, 2.4, 1.35), distance)


def other_shapes() -> dict[str, tuple[np.ndarray, float, float]]:
    """Each with its Reynolds number and inlet speed."""

    def pins(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        row = np.floor(y / 0.3)
        radial = np.hypot((x + row / 6) % (1 / 3) - 1 / 6, y % 0.3 - 0.15) - 0.06
        return np.maximum(radial, box([x, y, z], [-1, 0.6, -1], [2, 1.5, 0.85]))

    def ring(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return np.hypot(np.hypot(x - 0.55, z - 0.45) - 0.22, y - 0.7) - 0.07

    cube, unit = (36, 72, 36), (1, 2, 1)
    grey = 6e-4 * np.random.default_rng(0).random((40, 60, 28)) ** 2
    return {
        "pin fins": (sampled(cube, unit, pins), 80, 0.02),
        "grey porous field": (grey * sampled(grey.shape, unit, lambda x, y, z: abs(y - 1) - 0.6), 40, 0.02),
        "thick base on a wall": (
            sampled(cube, unit, lambda *p: box(p, [-1, 0.5, -1], [2, 1.3, 0.4])),
            5,
            0.02,
        ),
        "long thin duct": (
            sampled((14, 320, 14), (1, 23, 1), lambda *p: box(p, [0.3, 4, -1], [0.6, 9, 0.6])),
            30,
            0.02,
        ),
        "ring, odd sizes": (sampled((45, 83, 37), (1.2, 2.2, 1), ring), 300, 0.05),
    }


def duct(chi: np.ndarray, reynolds: float, speed: float) -> dict[str, Any]:
    return {"chi": chi, "inlet_velocity": np.array([0, speed, 0]), "reynolds": reynolds}


def value_and_gradient(solver: Tesseract, inputs: dict[str, Any]) -> int:
    """Returns the forward solve's sweeps."""
    sweeps = solver.apply(inputs)["diagnostics"]["sweeps"]
    solver.vector_jacobian_product(inputs, ["chi"], ["pressure_drop"], {"pressure_drop": np.array(1.0)})
    return int(sweeps)


def against_the_march(name: str, chi: np.ndarray, reynolds: float, speed: float) -> None:
    def cold() -> tuple[float, int]:
        with serve("--backend=cpu") as url:
            sweeps, seconds = timed(
                lambda: value_and_gradient(Tesseract.from_url(url), duct(chi, reynolds, speed))
            )
        return seconds, sweeps

    seconds, sweeps = sorted(cold() for _ in range(3))[1]
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, chi)
        steps = ours("march", file.name, reynolds, speed)
    tuned = 2 * (steps or np.nan) * chi.size / lbmpy(chi.shape, "f64") / 1e6
    grid = "x".join(map(str, chi.shape))
    times = f"{seconds:.2f} s | {tuned:.1f} s | {tuned / seconds:.1f}"
    print(f"| {name} | {grid} | {reynolds} | {sweeps} | {steps} | {times} |")


HEADER = "| Case | Grid | Re | Forward sweeps | Plain steps | plenum | Tuned march | Ratio |"


def kernels() -> None:
    print("| Grid | Precision | Forward | Tangent | Adjoint | lbmpy, bulk only | lbmpy with boundaries |")
    for shape in [(32, 64, 32), (45, 83, 37), (96, 96, 96)]:
        for precision, rates in ours("kernels", *shape).items():
            rates += [lbmpy(shape, precision), lbmpy(shape, precision, "--duct")]
            print("|", "x".join(map(str, shape)), "|", precision, "|", *(f"{rate:.0f} |" for rate in rates))


def gradient() -> None:
    print(HEADER)
    for side in (32, 64):
        against_the_march("starter sink", starter_sink(side), 100, 0.02)


def shapes() -> None:
    print(HEADER)
    for name, case in other_shapes().items():
        against_the_march(name, *case)


def warm() -> None:
    """Replays the designs that the example optimiser asks for, with and without warm starts."""
    sys.path.append(str(ROOT / "examples"))
    import least_drag

    designs: list[dict[str, Any]] = []
    with serve("--backend=cpu") as url:
        solver = Tesseract.from_url(url)
        solve = solver.vector_jacobian_product

        def record(inputs: dict[str, Any], *arguments: Any, **named: Any) -> Any:
            if not any(np.array_equal(inputs["chi"], design["chi"]) for design in designs):
                designs.append({name: np.array(value) for name, value in inputs.items()})
            return solve(inputs, *arguments, **named)

        solver.vector_jacobian_product = record
        least_drag.optimise(solver, 24, 30, lambda _: None)

    def replay(warm_start: bool) -> float:
        with serve("--backend=cpu") as url:
            solver = Tesseract.from_url(url)
            first, *rest = ({**design, "warm_start": warm_start} for design in designs[:30])
            value_and_gradient(solver, first)
            return timed(lambda: [value_and_gradient(solver, design) for design in rest])[1]

    cold, started = replay(False), replay(True)
    print(
        f"Steps 2 to {len(designs[:30])}: {cold:.2f} s cold, {started:.2f} s warm, ratio {cold / started:.2f}"
    )


def memory() -> None:
    """The peak resident size of `plenum solve --gradient`, less that of a tiny solve."""

    def peak(chi: np.ndarray, solver: str) -> int:
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/chi.npy", chi)
            flags = ["--backend=cpu", f"--reynolds={min(3 * len(chi), 100)}", f"--adjoint-solver={solver}"]
            command = ["/usr/bin/time", "--format=%M", BINARY, "solve", "chi.npy", "--gradient=g.npy", *flags]
            return 1024 * int(
                subprocess.run(command, cwd=folder, capture_output=True, check=True).stderr.split()[-1]
            )

    for solver in ("gmres", "fixed_point"):
        tiny = peak(np.zeros((4, 4, 4)), solver)
        for chi in map(starter_sink, (32, 64)):
            print(
                f"{solver}, {chi.shape}: {(peak(chi, solver) - tiny) / chi.size:.0f} bytes a cell", flush=True
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kernels, gradient, shapes, warm, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print(flush=True)
