"""The embedded engine against MuJoCo: dry, and with MuJoCo in charge of the bodies in plenum's water."""

import subprocess
import sys
import tomllib

import mujoco
import numpy as np
import pytest
from cases import ROOT
from mujoco_tank import Tank, gait
from tesseract_core import Tesseract

SCENES = ROOT / "examples/tank"


def embedded(url, scene):
    return Tesseract.from_url(f"{url}/tank").apply(scene)


def example(name, cell_size, **changes):
    scene = tomllib.loads((SCENES / f"{name}.toml").read_text()) | changes
    scene["tank"]["cell_size"] = cell_size
    return scene


def loaded(name):
    model = mujoco.MjModel.from_xml_path(str(SCENES / f"{name}.xml"))
    data = mujoco.MjData(model)
    if model.nkey:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    return model, data


def in_water(url, model, data, scene, control=None, method=None):
    """The bodies' centres and the first one's spin about z, at each step, and the number of passes."""
    inputs = {name: scene[name] for name in ("tank", "fluid", "time_step")} | {"coupling": {"method": method}}
    centres, spins = [], []
    with Tank(url, model, inputs, iterate=bool(method)) as tank:
        for _ in range(round(scene["duration"] / scene["time_step"])):
            tank.step(data, control)
            centres.append(data.xipos[1:].copy())
            spins.append(data.cvel[1, 2])
    return np.array(centres), np.array(spins), tank.passes


def dry_centres(model, data, times, control=None):
    centres = []
    for time in times:
        while data.time < time - model.opt.timestep / 2:
            if control:
                control(data)
            mujoco.mj_step(model, data)
        mujoco.mj_kinematics(model, data)
        centres.append(data.xipos[1:].copy())
    return np.array(centres)


def test_a_dry_tree_of_every_joint_moves_as_in_mujoco(url):
    model = mujoco.MjModel.from_xml_string("""
        <mujoco><option timestep="1e-4" integrator="RK4"><flag contact="disable"/></option><worldbody>
          <body pos="0 0 1"><joint type="hinge" axis="0 1 0" pos="-0.2 0 0"/>
            <geom type="box" size="0.2 0.05 0.1"/>
            <body pos="0.4 0.1 0" quat="2 0 0 1"><joint type="ball" pos="-0.1 0 0.05"/>
              <geom type="ellipsoid" size="0.15 0.1 0.05"/>
              <body pos="0 0 0"><joint type="slide" axis="1 1 0"/><geom type="capsule" size="0.05 0.1"/>
                <body pos="0 0 0.3"><geom type="sphere" size="0.05"/></body>
        </body></body></body></worldbody></mujoco>""")
    centre, turned = {"center": [0, 0, 0]}, {"position": [0.4, 0.1, 1], "orientation": [2, 0, 0, 1]}
    shapes = [
        {"kind": "box", "min_corner": [-0.2, -0.05, -0.1], "max_corner": [0.2, 0.05, 0.1]},
        {"kind": "ellipsoid", "radii": [0.15, 0.1, 0.05]} | centre,
        {"kind": "capsule", "axis": [0, 0, 1], "radius": 0.05, "half_length": 0.1} | centre,
        {"kind": "sphere", "radius": 0.05} | centre,
    ]
    bodies = [
        {"position": [0, 0, 1], "joint": {"kind": "hinge", "axis": [0, 1, 0], "anchor": [-0.2, 0, 0]}},
        turned | {"joint": {"kind": "ball", "parent": "body0", "anchor": [-0.1, 0, 0.05]}},
        turned | {"joint": {"kind": "slide", "parent": "body1", "axis": [1, 1, 0]}},
        {"position": [0.4, 0.1, 1.3], "joint": {"kind": "fixed", "parent": "body2"}},
    ]
    bodies = [body | {"shapes": [shape], "density": 1000} for body, shape in zip(bodies, shapes, strict=True)]
    ours = embedded(
        url, example("buoyancy", 1, bodies=bodies, dry=True, contacts=False, time_step=0.004, duration=0.8)
    )
    theirs = dry_centres(model, mujoco.MjData(model), ours["time"])
    assert np.abs(ours["center_of_mass"] - theirs).max() < 1e-3


def test_a_dry_swimmer_bends_as_in_mujoco(url):
    ours = embedded(url, example("swimmer_dry", 1, duration=2, substeps=64))
    model, data = loaded("swimmer")
    model.opt.timestep = 1 / 12000
    assert np.abs(ours["center_of_mass"] - dry_centres(model, data, ours["time"], gait)).max() < 2e-3


def test_a_ball_lands_and_rolls_as_in_mujoco(url):
    scene = example("settling", 1, dry=True, duration=1.5)
    scene["bodies"][0]["velocity"] = [1, 0, 0]
    ours = embedded(url, scene)
    model, data = loaded("sphere")
    # Its default contact is soft, and takes tens of milliseconds to grip.
    model.opt.timestep, model.geom_solref[:, 0] = 1e-4, 1e-3
    data.qvel[0] = 1
    assert np.abs(ours["position"][-1] - dry_centres(model, data, ours["time"])[-1]).max() < 0.01
    assert ours["velocity"][-1, 0, 0] == pytest.approx(data.qvel[0], rel=0.01)


@pytest.mark.parametrize(
    ("density", "method"), [(1500, None), (100, None), (100, "aitken"), (100, "iqn_ils")]
)
def test_a_sphere_in_water_agrees(url, density, method):
    scene = example("settling", 0.05, duration=1.5 if density > 1000 else 0.25)
    start = scene["bodies"][0]["position"][2] = 0.8 if density > 1000 else 0.3
    scene["bodies"][0]["density"] = density
    text = (SCENES / "sphere.xml").read_text().replace("1500", str(density)).replace("0.8", str(start))
    model = mujoco.MjModel.from_xml_string(text)
    ours = embedded(url, scene)["position"][:, 0, 2] - start
    centres, _, passes = in_water(url, model, mujoco.MjData(model), scene, method=method)
    assert np.abs(centres[:, 0, 2] - start - ours).max() < 0.05 * abs(ours[-1])
    assert passes <= len(ours) * (5 if method else 1)


def test_the_paddle_in_water_agrees(url):
    scene = example("paddle", 0.05, duration=2)
    ours = embedded(url, scene)["joint_speed"][60:].mean()
    theirs = in_water(url, *loaded("paddle"), scene)[1][60:].mean()
    # What the water takes off the dry speed is the harder figure to match.
    assert 4 - theirs == pytest.approx(4 - ours, rel=0.05)


def test_the_swimmer_in_water_agrees(url):
    scene = example("swimmer", 1 / 24, duration=4)
    ours = embedded(url, scene)["position"][-1, :, 0].mean() + 0.45
    theirs = in_water(url, *loaded("swimmer"), scene, gait)[0][-1, :, 0].mean() + 0.45
    assert ours > 0.3
    assert theirs == pytest.approx(ours, rel=0.05)


def test_the_water_sees_every_kind_of_geom_where_mujoco_has_it(url):
    model = mujoco.MjModel.from_xml_string("""
        <mujoco><asset><mesh name="wedge" vertex="0 0 0  0.2 0 0  0 0.15 0  0 0 0.3"/></asset><worldbody>
          <body pos="0 0 0.5" euler="10 20 30"><freejoint/>
            <geom type="mesh" mesh="wedge" pos="0.1 0 0"/>
            <geom type="box" size="0.05 0.08 0.1" pos="-0.25 0 0" euler="40 0 0"/>
            <geom type="cylinder" size="0.06 0.08" pos="0 -0.25 0" euler="0 50 0"/>
            <geom type="capsule" size="0.05" fromto="-0.1 0.3 0 0.1 0.3 0.1"/>
            <geom type="ellipsoid" size="0.1 0.07 0.05" pos="0 0 -0.25"/>
            <geom type="sphere" size="0.1" density="0" contype="0" conaffinity="0"/>
        </body></worldbody></mujoco>""")
    scene = example("settling", 0.05)
    data = mujoco.MjData(model)
    with Tank(url, model, {name: scene[name] for name in ("tank", "fluid", "time_step")}) as tank:
        tank.step(data)
        # At the water's own density, buoyancy cancels the weight and its moment.
        assert tank.wrenches[0] == pytest.approx([0, 0, 9.81 * model.body_mass[1], 0, 0, 0], abs=0.1)


def test_a_body_too_small_for_the_grid_is_refused_unless_hidden(url):
    model = mujoco.MjModel.from_xml_string("""
        <mujoco><worldbody><body pos="0 0 0.5"><freejoint/><geom size="0.15"/>
          <body name="tip" pos="0.2 0 0"><geom size="0.01"/></body>
        </body></worldbody></mujoco>""")
    inputs = {name: example("settling", 0.05)[name] for name in ("tank", "fluid", "time_step")}
    with pytest.raises(RuntimeError, match="unresolved_body"):
        Tank(url, model, inputs)
    with Tank(url, model, inputs, hidden=["tip"]) as tank:
        tank.step(mujoco.MjData(model))
        assert tank.wrenches[:, 2] == pytest.approx([9.81 * model.body_mass[1]], rel=0.01)


def test_the_example_runs_as_a_command(url):
    command = [
        ROOT / "examples/mujoco_tank.py",
        SCENES / "swimmer.xml",
        "--gait",
        "--duration=0.5",
        f"--url={url}",
    ]
    assert "30 steps in 30 passes" in subprocess.check_output([sys.executable, *command], text=True)
