"""The study against known answers, on grids too large for the tests. It prints docs/validation.md's tables.

pip install -r tests/requirements.txt
cargo build --release
python benches/validation.py [nusselt] [cylinder] [duct_sink] [error_bar] [iterations] [real_sink]
"""

import json
import sys
from typing import Any

import numpy as np
from pydantic import ValidationError
from server import ROOT, serve, timed
from tesseract_core import Tesseract

# At 25 C, and aluminium's conductivity. They are passed by value, so that the correlations use the same.
AIR = {"density": 1.184, "viscosity": 1.849e-5, "conductivity": 0.02551, "specific_heat": 1007.0}
ALUMINIUM = 205.0


def box(low: list[float], high: list[float]) -> dict[str, Any]:
    return {"kind": "box", "min_corner": low, "max_corner": high}


def row(*cells: object) -> None:
    print("|", *(f"{cell} |" for cell in cells), flush=True)


def order(errors: list[float], sizes: list[int]) -> str:
    return f"{np.log(errors[-2] / errors[-1]) / np.log(sizes[-1] / sizes[-2]):.1f}" if len(errors) > 1 else ""


def nusselt(solver: Tesseract) -> None:
    """A square duct with isothermal walls, where flow and temperature have both developed."""
    row("Cells across", "Nu", "Error from 2.976", "Order of the change")
    peclet, found = 100.0, []
    for across in (11, 22, 44):
        fluid = {"density": 1, "viscosity": 0.1, "conductivity": 1 / peclet, "specific_heat": 1}
        result = solver.apply(
            {
                "duct": {"size": [1, 14, 1], "cell_size": 1 / across},
                "fluid": fluid,
                "inlet": {"speed": 1, "temperature": 0},
                "walls": {"temperature": 1},
                "fields": ["temperature", "velocity"],
            }
        )
        flow, lack = result["velocity"][1], 1 - result["temperature"]
        bulk = (flow * lack).sum(axis=(0, 2)) / flow.sum(axis=(0, 2))
        y = 11 * across
        # Each wall is half a cell from the cells along it.
        gradient = 2 * across * np.mean([lack[0, y], lack[-1, y], lack[:, y, 0], lack[:, y, -1]])
        found.append(gradient / bulk[y])
        changes = list(np.diff(found))
        row(across, f"{found[-1]:.4f}", f"{found[-1] / 2.976 - 1:+.2%}", order(changes, [1, 2]))


def cylinder(solver: Tesseract) -> None:
    """Schaefer and Turek's case 3D-1Z."""
    row("Cells a diameter", "Drag coefficient", "Error from 6.1853", "Order")
    errors, sizes = [], [10, 20]
    for count, across in enumerate(sizes, 1):
        shape = {
            "kind": "cylinder",
            "center": [0.2, 0.5, 0.205],
            "axis": [0, 0, 1],
            "radius": 0.05,
            "half_length": 1,
        }
        result = solver.apply(
            {
                "duct": {"size": [0.41, 2.5, 0.41], "cell_size": 0.1 / across},
                "fluid": {"density": 1, "viscosity": 1e-3, "conductivity": 1e-3, "specific_heat": 1},
                "solid": {"material": {"conductivity": 1}, "shapes": [shape]},
                "inlet": {"speed": 0.2, "profile": "parabolic", "temperature": 0},
                "tol": 1e-4,
            }
        )
        drag = 2 * result["force"][1] / (0.2**2 * 0.1 * 0.41)
        errors.append(abs(drag / 6.1853 - 1))
        row(across, f"{drag:.4f}", f"{drag / 6.1853 - 1:+.2%}", order(errors, sizes[:count]))


def cadjoint_sink(cell: float) -> dict[str, Any]:
    inputs = json.loads((ROOT / "examples/duct_sink.json").read_text())
    inputs["duct"]["cell_size"] = cell
    return inputs


def duct_sink(solver: Tesseract) -> None:
    """cadjoint's sink. Its own figures are a peak rise of 0.430 and a drop of 1.041e-2."""
    row("Grid", "Peak rise", "Pressure drop")
    for split in (1, 2, 4, 6):
        result = solver.apply(cadjoint_sink(0.07 / split))
        row(
            f"{18 * split}x{26 * split}x{10 * split}",
            f"{result['peak_temperature']:.4f}",
            f"{result['pressure_drop']:.4e}",
        )


def error_bar(solver: Tesseract) -> None:
    """The same sink. Each bar should reach the limit that the finest grids point to."""
    row("Grid", "Peak rise", "Its limit", "Pressure drop", "Its limit")
    for split in (3, 4):
        result = solver.apply({**cadjoint_sink(0.07 / split), "error_bar": True})
        error, limit = result["estimated_error"], result["extrapolated"]
        compared = (
            f"{result[name]:.4g} ± {error[name]:.2g} | {limit[name]:.4g}"
            for name in ("peak_temperature", "pressure_drop")
        )
        row(f"{18 * split}x{26 * split}x{10 * split}", *compared)


def iterations(solver: Tesseract) -> None:
    """The energy solve on the same sink, stretched to each grid. Later ratios reuse the first one's flow."""
    ratios = (200, 1, 16000)
    row("Grid", *(f"Iterations at ratio {ratio}" for ratio in ratios), "Energy time over flow time")
    for nx, ny, nz in [(20, 26, 12), (48, 96, 48), (96, 192, 96)]:
        inputs, stretch = cadjoint_sink(1.26 / nx), np.array([1, 1.26 * ny / nx / 1.82, 1.26 * nz / nx / 0.7])
        for holder in [inputs["duct"], *inputs["solid"]["shapes"], inputs["heat_sources"][0]["region"]]:
            holder.update(
                {key: (stretch * value).tolist() for key, value in holder.items() if isinstance(value, list)}
            )
        counts, seconds = [], []
        for ratio in ratios:
            inputs["solid"]["material"]["conductivity"] = ratio * inputs["fluid"]["conductivity"]
            result, taken = timed(lambda inputs=inputs: solver.apply(inputs))  # type: ignore[misc]
            counts.append(int(result["diagnostics"]["energy_iterations"]))
            seconds.append(taken)
        row(f"{nx}x{ny}x{nz}", *counts, f"{max(seconds[1:]) / (seconds[0] - max(seconds[1:])):.2f}")


def friction(narrow: float, wide: float, length: float, speed: float) -> float:
    """The drop along a rectangle: Muzychka and Yovanovich's blend of entrance and developed flow."""
    diameter, aspect = 2 * narrow * wide / (narrow + wide), narrow / wide
    reynolds = speed * diameter * AIR["density"] / AIR["viscosity"]
    developed = 24 / ((1 + aspect) ** 2 * (1 - 192 * aspect / np.pi**5 * np.tanh(np.pi / (2 * aspect))))
    factor = np.hypot(3.44 / np.sqrt(length / (diameter * reynolds)), developed) / reynolds
    return 2 * factor * length / diameter * AIR["density"] * speed**2


def correlations(fins: int, speed: float) -> tuple[float, float]:
    """The resistance from the fins' roots to the inlet air, and the pressure drop, of a ducted 40 mm sink.

    Heat: Teertstra, Yovanovich and Culham, with the efficiency of a straight fin. The drop is the friction
    of the channels and of the 60 mm of empty duct, with the usual contraction and expansion losses.
    """
    length, height, thickness, channels = 0.04, 0.017, 0.001, fins - 1
    gap, diffusivity = (0.04 - fins * thickness) / channels, AIR["viscosity"] / AIR["density"]
    open_share = channels * gap * height / (0.04 * 0.02)
    fast, prandtl = speed / open_share, AIR["viscosity"] * AIR["specific_heat"] / AIR["conductivity"]

    scaled = fast * gap / diffusivity * gap / length
    developing = 0.664 * scaled**0.5 * prandtl ** (1 / 3) * (1 + 3.65 / scaled**0.5) ** 0.5
    film = ((scaled * prandtl / 2) ** -3 + developing**-3) ** (-1 / 3) * AIR["conductivity"] / gap
    reach = height * np.sqrt(2 * film / (ALUMINIUM * thickness))
    resistance = 1 / (film * channels * length * (2 * height * np.tanh(reach) / reach + gap))

    losses = (0.42 * (1 - open_share) + (1 - open_share) ** 2) * AIR["density"] * fast**2 / 2
    return resistance, friction(gap, height, length, fast) + losses + friction(0.02, 0.04, 0.06, speed)


def solve_sink(solver: Tesseract, fins: int, speed: float, cell: float) -> None:
    """The base is heated evenly, as the correlation assumes, and its mean rise gives the resistance."""
    base = box([0, 0.03, 0], [0.04, 0.07, 0.003])
    plates = [box([x, 0.03, 0], [x + 0.001, 0.07, 0.02]) for x in np.linspace(0, 0.039, fins).tolist()]
    inputs = {
        "duct": {"size": [0.04, 0.1, 0.02], "cell_size": cell},
        "fluid": AIR,
        "inlet": {"speed": speed, "temperature": 0},
        "solid": {"material": {"conductivity": ALUMINIUM}, "shapes": [base, *plates]},
        "heat_sources": [{"region": base, "power": 10}],
        "warm_start": False,
    }
    try:
        result = solver.apply(inputs)
    except ValidationError as refusal:
        row(fins, speed, f"{1000 * cell:.2f}", refusal.errors()[0]["type"])
        return
    found = result["junction_temperature"] / 10, result["pressure_drop"]
    compared = (
        f"{ours:.3f} | {theirs:.3f} | {ours / theirs - 1:+.1%}"
        for ours, theirs in zip(found, correlations(fins, speed), strict=True)
    )
    row(fins, speed, f"{1000 * cell:.2f}", *compared, int(result["diagnostics"]["flow_sweeps"]))


def real_sink(solver: Tesseract) -> None:
    row("Fins", "m/s", "Cell, mm", "K/W", "Teertstra", "Off by", "Pa", "Estimate", "Off by", "Sweeps")
    for fins in (10, 8, 12):
        for speed in (1, 2):
            for cell in (5e-4, 1e-3 / 3, 2.5e-4)[: 3 if fins == 10 else 2]:
                solve_sink(solver, fins, speed, cell)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (nusselt, cylinder, duct_sink, error_bar, iterations, real_sink)}
    for name in sys.argv[1:] or parts:
        with serve() as url:
            parts[name](Tesseract.from_url(f"{url}/study"))
        print()
