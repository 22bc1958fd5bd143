<!-- A paddle on a motor, as in paddle.toml. -->
<mujoco>
  <custom>
    <numeric name="tank_origin" data="-0.5 -0.5 0"/>
    <numeric name="tank_size" data="1 1 0.5"/>
  </custom>
  <option timestep="0.00208333333333" integrator="implicitfast"/>
  <worldbody>
    <body name="paddle" pos="0 0 0.25">
      <joint name="shaft" type="hinge" axis="0 0 1"/>
      <geom type="box" size="0.32 0.025 0.1" density="2500"/>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="shaft" kv="8"/>
  </actuator>
  <keyframe>
    <key ctrl="4"/>
  </keyframe>
</mujoco>
