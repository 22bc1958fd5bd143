"""Time every feature through every interface, at three sizes. docs/performance.md has the method.

pip install -r tests/requirements.txt
cargo build --release
docker build -f docker/Dockerfile -t plenum .
python benches/wide.py [WORD ...]

Only the features whose names hold one of the words are run. Without Docker or the image (PLENUM_IMAGE), its
column is left empty.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import jax
import numpy as np
import requests
from server import BINARY, serve, timed
from tesseract_core import Tesseract
from tesseract_jax import apply_tesseract
from workloads import FEATURES, SIZES, Call

jax.config.update("jax_enable_x64", True)

IMAGE = os.environ.get("PLENUM_IMAGE", "plenum")
SCRATCH = tempfile.TemporaryDirectory(prefix="plenum-wide-")
FOLDER = Path(SCRATCH.name)
Work = Callable[[], object]


def saved(body: dict[str, Any]) -> Path:
    """As JSON, with arrays as lists."""
    path = FOLDER / "body.json"
    path.write_text(json.dumps(body, default=lambda array: array.tolist()))
    return path


def curl(call: Call, url: str) -> Work | None:
    def fetch(route: str, *flags: str) -> bytes:
        return subprocess.check_output(
            ["curl", "--silent", "--fail-with-body", *flags, f"{url}{call.prefix}/{route}"]
        )

    def as_job() -> None:
        job = json.loads(fetch(f"jobs/{call.endpoint}", *body))["id"]
        while json.loads(fetch(f"jobs/{job}"))["state"] in ("queued", "running"):
            time.sleep(0.02)
        fetch(f"jobs/{job}/result")

    body = ("--data-binary", f"@{saved(call.body())}")
    return as_job if call.is_job else lambda: fetch(call.endpoint, *body)


def python(call: Call, url: str) -> Work | None:
    method, body = getattr(Tesseract.from_url(url + call.prefix), call.endpoint), call.body()
    return None if call.is_job else lambda: method(*body.values())


def under_jax(call: Call, url: str) -> Work | None:
    if call.is_job or call.endpoint == "abstract_eval":
        return None
    solver, array = Tesseract.from_url(url + call.prefix), call.array()

    def outputs(array: Any) -> Any:
        return apply_tesseract(solver, call.with_array(array))

    def output(array: Any) -> Any:
        return outputs(array)[call.outputs[0]]

    function = {
        "apply": outputs,
        "vector_jacobian_product": jax.grad(output),
        "jacobian_vector_product": lambda array: jax.jvp(output, [array], [call.tangent()]),
        "jacobian": jax.jacrev(lambda array: itemgetter(*call.outputs)(outputs(array))),
    }[call.endpoint]
    compiled = jax.jit(function).lower(array).compile()
    return lambda: jax.block_until_ready(compiled(array))


def solver_seconds(url: str) -> float:
    sums = re.findall(r"^plenum_solve_seconds_sum\S* (\S+)", requests.get(f"{url}/metrics").text, re.M)
    return sum(map(float, sums))


@contextmanager
def container() -> Iterator[str]:
    def docker(*words: str) -> str:
        return subprocess.check_output(["docker", *words], text=True, stderr=subprocess.DEVNULL).strip()

    name = docker("run", "--detach", "--pull=never", "--publish=127.0.0.1::8000", IMAGE)
    try:
        url = "http://" + docker("port", name, "8000")
        for _ in range(1000):
            with suppress(requests.ConnectionError):
                requests.get(f"{url}/health").raise_for_status()
                break
            time.sleep(0.005)
        yield url
    finally:
        docker("rm", "--force", name)


def served(call: Call, client: Callable[[Call, str], Work | None], start: Callable[[], Any]) -> list[float]:
    """Seconds for the client and for the solver, on a fresh server."""
    with start() as url:
        work = None if call.command else client(call, url)
        return [timed(work)[1], solver_seconds(url)] if work else [np.nan, np.nan]


def on_the_command_line(call: Call) -> list[float]:
    """Seconds, and the peak resident megabytes."""
    if call.is_job:
        return [np.nan, np.nan]
    path = saved(call.body())
    endpoint = [call.endpoint.replace("_", "-"), f"@{path}", f"--tesseract={call.prefix[1:] or 'duct'}"]
    words = [*call.command, str(path)] if call.command else endpoint
    command = ["/usr/bin/time", "--format=%M", BINARY, *words, "--backend=cpu"]
    done, seconds = timed(lambda: subprocess.run(command, cwd=FOLDER, capture_output=True, check=True))
    return [seconds, int(done.stderr.split()[-1]) * 1024 / 1e6]


def median(repeats: int, measure: Callable[..., list[float]], *arguments: Any) -> list[float]:
    return [
        statistics.median(values)
        for values in zip(*(measure(*arguments) for _ in range(repeats)), strict=True)
    ]


def row(name: str, size: str, numbers: list[float]) -> None:
    print(
        f"| {name} | {size} |",
        *(f"{n:,.0f} |" if n >= 9.95 else f"{n:.1f} |" if n > 0 else "|" for n in numbers),
        flush=True,
    )


def first_health(start: Callable[[], Any]) -> list[float]:
    began = time.perf_counter()
    with start() as url:
        requests.get(f"{url}/health").raise_for_status()
        return [time.perf_counter() - began]


def main() -> None:
    def local() -> Any:
        return serve("--backend=cpu")

    inspect = f"docker image inspect {IMAGE}"
    has_image = subprocess.run(inspect, shell=True, capture_output=True, check=False).returncode == 0
    print("| Feature | Size | Solver, ms | curl | Python | JAX | Container | Command | Its MB |")
    print("|---|---|---|---|---|---|---|---|---|")
    (start_up,), (boxed,) = (
        median(5, first_health, local),
        median(5, first_health, container) if has_image else [np.nan],
    )
    row("Start to first `/health`", "", [np.nan, np.nan, 1e3 * start_up, np.nan, 1e3 * boxed, np.nan, np.nan])
    for name, build in FEATURES.items():
        for size in SIZES if any(word in name for word in sys.argv[1:] or [""]) else []:
            call, repeats = build(size), 3 if size == "tiny" else 1
            clients = [median(repeats, served, call, client, local) for client in (curl, python, under_jax)]
            clients.append(median(repeats, served, call, python, container) if has_image else [np.nan] * 2)
            seconds, megabytes = median(repeats, on_the_command_line, call)
            floor = min((solver for _, solver in clients if solver > 0), default=np.nan)
            times = [floor, *(client for client, _ in clients), seconds]
            row(name, size, [*(1e3 * seconds for seconds in times), megabytes])


if __name__ == "__main__":
    with SCRATCH:
        main()
