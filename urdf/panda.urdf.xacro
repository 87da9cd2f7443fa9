<?xml version="1.0"?>
<!-- The Franka Emika Panda with its hand. Limits are Franka's. Masses, centres of mass and
     inertias are the figures of example-robot-data's Panda (Apache-2.0). The meshes are found
     at run time in the pybullet package (Apache-2.0). -->
<robot name="panda" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:property name="meshes" value="package://pybullet_data/franka_panda/meshes"/>
  <material name="white"><color rgba="0.95 0.95 0.95 1"/></material>

  <!-- moments: ixx ixy ixz iyy iyz izz -->
  <xacro:macro name="body" params="name mesh mass centre moments look:=visual yaw:=0">
    <xacro:property name="i" value="${moments.split()}"/>
    <link name="panda_${name}">
      <inertial>
        <origin xyz="${centre}"/>
        <mass value="${mass}"/>
        <inertia ixx="${i[0]}" ixy="${i[1]}" ixz="${i[2]}" iyy="${i[3]}" iyz="${i[4]}" izz="${i[5]}"/>
      </inertial>
      <visual>
        <origin rpy="0 0 ${yaw}"/>
        <geometry><mesh filename="${meshes}/${look}/${mesh}.obj"/></geometry>
        <material name="white"/>
      </visual>
      <collision>
        <origin rpy="0 0 ${yaw}"/>
        <geometry><mesh filename="${meshes}/collision/${mesh}.obj"/></geometry>
      </collision>
    </link>
  </xacro:macro>

  <xacro:macro name="hinge" params="n xyz roll lower upper effort velocity">
    <joint name="panda_joint${n}" type="revolute">
      <parent link="panda_link${n - 1}"/>
      <child link="panda_link${n}"/>
      <origin xyz="${xyz}" rpy="${radians(roll)} 0 0"/>
      <axis xyz="0 0 1"/>
      <limit lower="${lower}" upper="${upper}" effort="${effort}" velocity="${velocity}"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="weld" params="name parent child z:=0 yaw:=0">
    <joint name="panda_${name}" type="fixed">
      <parent link="panda_${parent}"/>
      <child link="panda_${child}"/>
      <origin xyz="0 0 ${z}" rpy="0 0 ${yaw}"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="finger" params="n side way yaw">
    <xacro:body name="${side}finger" mesh="finger" yaw="${yaw}" mass="0.015" centre="0 0 0"
                moments="2.375e-6 0 0 2.375e-6 0 7.5e-7"/>
    <joint name="panda_finger_joint${n}" type="prismatic">
      <parent link="panda_hand"/>
      <child link="panda_${side}finger"/>
      <origin xyz="0 0 0.0584"/>
      <axis xyz="0 ${way} 0"/>
      <limit lower="0" upper="0.04" effort="100" velocity="0.2"/>
      <xacro:if value="${n == 2}"><mimic joint="panda_finger_joint1"/></xacro:if>
    </joint>
  </xacro:macro>

  <xacro:body name="link0" mesh="link0" look="collision" mass="0.629769" centre="-0.041018 -0.00014 0.049974"
              moments="0.00315 8.2904e-7 0.00015 0.00388 8.2299e-6 0.004285"/>
  <xacro:body name="link1" mesh="link1" mass="4.970684" centre="0.003875 0.002081 -0.04762"
              moments="0.70337 -0.000139 0.006772 0.70661 0.019169 0.009117"/>
  <xacro:body name="link2" mesh="link2" mass="0.646926" centre="-0.003141 -0.02872 0.003495"
              moments="0.007962 -0.003925 0.010254 0.02811 0.000704 0.025995"/>
  <xacro:body name="link3" mesh="link3" mass="3.228604" centre="0.027518 0.039252 -0.066502"
              moments="0.037242 -0.004761 -0.011396 0.036155 -0.012805 0.01083"/>
  <xacro:body name="link4" mesh="link4" mass="3.587895" centre="-0.05317 0.104419 0.027454"
              moments="0.025853 0.007796 -0.001332 0.019552 0.008641 0.028323"/>
  <xacro:body name="link5" mesh="link5" mass="1.225946" centre="-0.011953 0.041065 -0.038437"
              moments="0.035549 -0.002117 -0.004037 0.029474 0.000229 0.008627"/>
  <xacro:body name="link6" mesh="link6" mass="1.666555" centre="0.060149 -0.014117 -0.010517"
              moments="0.001964 0.000109 -0.001158 0.004354 0.000341 0.005433"/>
  <xacro:body name="link7" mesh="link7" look="collision" mass="0.735522" centre="0.010517 -0.004252 0.061597"
              moments="0.012516 -0.000428 -0.001196 0.010027 -0.000741 0.004815"/>
  <link name="panda_link8"/>
  <xacro:body name="hand" mesh="hand" mass="0.73" centre="-0.01 0 0.03"
              moments="0.001 0 0 0.0025 0 0.0017"/>
  <link name="panda_hand_tcp"/>

  <xacro:hinge n="1" xyz="0 0 0.333"       roll="0"   lower="-2.8973" upper="2.8973"  effort="87" velocity="2.175"/>
  <xacro:hinge n="2" xyz="0 0 0"           roll="-90" lower="-1.7628" upper="1.7628"  effort="87" velocity="2.175"/>
  <xacro:hinge n="3" xyz="0 -0.316 0"      roll="90"  lower="-2.8973" upper="2.8973"  effort="87" velocity="2.175"/>
  <xacro:hinge n="4" xyz="0.0825 0 0"      roll="90"  lower="-3.0718" upper="-0.0698" effort="87" velocity="2.175"/>
  <xacro:hinge n="5" xyz="-0.0825 0.384 0" roll="-90" lower="-2.8973" upper="2.8973"  effort="12" velocity="2.61"/>
  <xacro:hinge n="6" xyz="0 0 0"           roll="90"  lower="-0.0175" upper="3.7525"  effort="12" velocity="2.61"/>
  <xacro:hinge n="7" xyz="0.088 0 0"       roll="90"  lower="-2.8973" upper="2.8973"  effort="12" velocity="2.61"/>
  <xacro:weld name="joint8" parent="link7" child="link8" z="0.107"/>
  <xacro:weld name="hand_joint" parent="link8" child="hand" yaw="${-pi / 4}"/>
  <xacro:weld name="hand_tcp_joint" parent="hand" child="hand_tcp" z="0.1034"/>
  <xacro:finger n="1" side="left" way="1" yaw="0"/>
  <xacro:finger n="2" side="right" way="-1" yaw="${pi}"/>
</robot>
