<!-- A sphere that sinks to the floor, as in settling.toml. -->
<mujoco>
  <custom>
    <numeric name="tank_origin" data="-0.5 -0.5 0"/>
    <numeric name="tank_size" data="1 1 1"/>
  </custom>
  <option timestep="0.00208333333333" integrator="implicitfast"/>
  <worldbody>
    <geom type="plane" size="1 1 0.1"/>
    <body name="ball" pos="0 0 0.8">
      <freejoint/>
      <geom type="sphere" size="0.12" density="1500"/>
    </body>
  </worldbody>
</mujoco>
