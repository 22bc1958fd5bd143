<!-- Five links on position servos, as in swimmer.toml. Run it with a gait. -->
<mujoco>
  <custom>
    <numeric name="tank_origin" data="-1 -0.4 0"/>
    <numeric name="tank_size" data="2 0.8 0.6"/>
  </custom>
  <option timestep="0.00208333333333" integrator="implicitfast" gravity="0 0 0"/>
  <default>
    <geom type="box" size="0.085 0.025 0.05" density="2500"/>
    <joint type="hinge" axis="0 0 1" pos="0.095 0 0"/>
    <position kp="30" kv="1.5"/>
  </default>
  <worldbody>
    <body name="head" pos="-0.07 0 0.291666666667">
      <freejoint/>
      <geom/>
      <body name="link1" pos="-0.19 0 0">
        <joint name="joint1"/>
        <geom/>
        <body name="link2" pos="-0.19 0 0">
          <joint name="joint2"/>
          <geom/>
          <body name="link3" pos="-0.19 0 0">
            <joint name="joint3"/>
            <geom/>
            <body name="link4" pos="-0.19 0 0">
              <joint name="joint4"/>
              <geom/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="joint1"/>
    <position joint="joint2"/>
    <position joint="joint3"/>
    <position joint="joint4"/>
  </actuator>
</mujoco>
