"""docker/compose.yaml: three replicas behind HAProxy, under faults."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import least_drag
import numpy as np
import pytest
import requests
from cases import IMAGE, ROOT, docker, eventually, published_url, wait_for_health
from tesseract_core import Tesseract

# Large and tight enough to hold its worker for seconds.
CHI = np.pad(np.ones((24, 24, 24), int), [(16, 16), (44, 44), (16, 16)])
SLOW = {
    "chi": CHI.tolist(),
    "inlet_velocity": [0, 0.02, 0],
    "reynolds": 100,
    "tol": 1e-13,
    "warm_start": False,
}


class Cluster:
    def __init__(self):
        self.compose("up", "--detach", "--no-build")
        self.replicas = self.compose("ps", "--quiet", "plenum").split()
        self.url = published_url(self.compose("ps", "--quiet", "balancer").strip())

    def compose(self, *arguments):
        settings = {"PLENUM_IMAGE": IMAGE, "HAPROXY_IMAGE": "plenum-test/haproxy", "PLENUM_PORT": "0"}
        command = ["docker-compose", "--project-name=plenum-test", f"--file={ROOT}/docker/compose.yaml"]
        return subprocess.check_output([*command, *arguments], env={**os.environ, **settings}, text=True)

    def wait_for_all(self):
        """Waits until the balancer hands out a cookie for each replica."""
        wait_for_health(self.url)
        eventually(
            lambda: len({requests.get(f"{self.url}/ready").cookies.get("plenum") for _ in range(6)}) == 3
        )

    def metric(self, replica, name):
        (details,) = json.loads(docker("inspect", replica))
        (network,) = details["NetworkSettings"]["Networks"].values()
        if not network["IPAddress"]:
            return 0
        lines = requests.get(f"http://{network['IPAddress']}:8000/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"plenum_{name}"))

    def busy_replica(self):
        return eventually(lambda: next((it for it in self.replicas if self.metric(it, "running")), None))


@pytest.fixture(scope="module")
def started():
    cluster = Cluster()
    yield cluster
    cluster.compose("down", "--timeout=0")


@pytest.fixture
def cluster(started):
    docker("start", *started.replicas)
    started.wait_for_all()
    return started


def test_an_optimiser_stays_on_one_replica_and_survives_a_kill_and_a_rolling_restart(cluster, monkeypatch):
    # Without warm starts, the answer does not depend on what a replica has cached.
    monkeypatch.setattr(
        least_drag, "duct", lambda *args, duct=least_drag.duct: duct(*args) | {"warm_start": False}
    )

    def run_optimiser(on_step):
        least_drag.optimise(Tesseract.from_url(cluster.url), width=16, iterations=10, on_step=on_step)

    def solves():
        return np.array([cluster.metric(replica, "solves_total") for replica in cluster.replicas])

    calm, before = [], solves()
    run_optimiser(calm.append)
    between = solves()
    assert np.count_nonzero(between - before) == 1

    def restart(replica):
        docker("restart", replica)
        cluster.wait_for_all()

    def kill():
        replica = cluster.replicas[np.argmax(solves() - between)]
        docker("kill", replica)
        docker("start", replica)

    # Each fault starts as an iteration does, so that it lands among the optimiser's requests.
    faults = [kill, *(lambda replica=replica: restart(replica) for replica in cluster.replicas)]
    troubled, running = [], []
    with ThreadPoolExecutor(1) as saboteur:

        def on_step(step):
            troubled.append(step)
            if len(troubled) % 2 == 0:
                for fault in running:
                    fault.result()
            elif faults:
                running.append(saboteur.submit(faults.pop(0)))

        run_optimiser(on_step)
    assert [fault.result() for fault in running] == [None] * 4
    np.testing.assert_equal([vars(step) for step in troubled], [vars(step) for step in calm])


@pytest.mark.parametrize("size", ["resent by the balancer", "resent by the client"])
def test_a_solve_that_loses_its_replica_is_retried_on_another(cluster, size):
    def solve():
        if size == "resent by the balancer":
            return requests.post(f"{cluster.url}/apply", json={"inputs": SLOW}).json()["pressure_drop"]
        # The padding takes the body past the balancer's buffer.
        inputs = {**SLOW, "reynolds": 99, "adjoint_solver": "gmres" + " " * 9_000_000}
        return Tesseract.from_url(cluster.url).apply(inputs)["pressure_drop"]

    with ThreadPoolExecutor(1) as client:
        answer = client.submit(solve)
        victim = cluster.busy_replica()
        docker("kill", victim)
        assert cluster.busy_replica() != victim
        assert answer.result()


def test_a_draining_replica_hands_over_its_job(cluster):
    session = requests.Session()
    job = session.post(f"{cluster.url}/jobs/apply", json={"inputs": {**SLOW, "reynolds": 101}}).json()["id"]
    replica = cluster.busy_replica()
    cookie = session.cookies["plenum"]
    docker("kill", "--signal=TERM", replica)
    eventually(lambda: requests.get(f"{cluster.url}/health", cookies={"plenum": cookie}).cookies)
    eventually(lambda: session.get(f"{cluster.url}/jobs/{job}").json()["state"] == "done")
    assert session.get(f"{cluster.url}/jobs/{job}/result").ok
    assert docker("wait", replica) == "0"
    assert session.get(f"{cluster.url}/jobs/{job}").status_code == 404


def test_a_simulation_stays_on_its_replica_while_that_drains(cluster):
    session, url = requests.Session(), f"{cluster.url}/tank/simulations"
    inputs = {"tank": {"size": [1, 1, 1], "cell_size": 0.125}, "time_step": 0.01, "bodies": [{}]}
    url += "/" + session.post(url, json={"inputs": inputs}).json()["id"]
    (replica,) = [replica for replica in cluster.replicas if cluster.metric(replica, "simulations")]
    cookie = session.cookies["plenum"]
    docker("kill", "--signal=TERM", replica)
    eventually(lambda: requests.get(f"{cluster.url}/health", cookies={"plenum": cookie}).cookies)
    for step in range(6):
        assert session.post(f"{url}/steps/{step}", json={"position": [[0, 0, 0]], "commit": True}).ok
    assert session.delete(url).ok
    assert docker("wait", replica) == "0"
    assert session.get(url).status_code == 404


def test_hanging_up_on_the_balancer_frees_the_worker(cluster):
    def cancelled():
        return sum(
            cluster.metric(replica, 'solves_total{outcome="cancelled"}') for replica in cluster.replicas
        )

    before = cancelled()
    with pytest.raises(requests.ReadTimeout):
        requests.post(f"{cluster.url}/apply", json={"inputs": {**SLOW, "reynolds": 102}}, timeout=0.5)
    eventually(lambda: cancelled() == before + 1, patience=30)
