"""Time the swimmer with MuJoCo in charge of its bodies, and what the server adds to each step.

cargo build --release && PYTHONPATH=examples python benches/mujoco_swimmer.py
"""

import statistics
from typing import Any

import mujoco
from mujoco_tank import Json, Tank, gait
from server import ROOT, serve, timed

INPUTS = {
    "tank": {"origin": [-1, -0.4, 0], "size": [2, 0.8, 0.6], "cell_size": 1 / 24},
    "fluid": {"density": 1000, "viscosity": 0.1},
    "time_step": 1 / 60,
}
STEPS = 480


class TimedTank(Tank):
    """Keeps each step's time from encoding the request to decoding the reply, less the water's own stages."""

    def __init__(self, *arguments: Any) -> None:
        self.overheads: list[float] = []
        super().__init__(*arguments)

    def call(self, method: str, route: str, body: Json | None = None) -> Json:
        reply, seconds = timed(lambda: Tank.call(self, method, route, body))
        if "diagnostics" in reply:
            self.overheads.append(seconds - sum(reply["diagnostics"]["stage_seconds"]["data"]["buffer"]))
        return reply


def swim(url: str, inputs: Json) -> tuple[float, float]:
    """The seconds for the whole run, and the median that a round trip adds."""
    model = mujoco.MjModel.from_xml_path(str(ROOT / "examples/tank/swimmer.xml"))
    data = mujoco.MjData(model)
    with TimedTank(url, model, inputs) as tank:
        _, seconds = timed(lambda: [tank.step(data, gait) for _ in range(STEPS)])
        return seconds, statistics.median(tank.overheads)


def main() -> None:
    with serve("--backend=cpu") as url:
        seconds = min(swim(url, INPUTS)[0] for _ in range(3))
        overhead = swim(url, INPUTS | {"stage_times": True})[1]
    print(f"{1e3 * seconds / STEPS:.2f} ms a step, {STEPS / 60 / seconds:.1f} times real time")
    print(f"the round trip adds {1e3 * overhead:.2f} ms")


if __name__ == "__main__":
    main()
