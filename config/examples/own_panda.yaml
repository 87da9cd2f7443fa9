# The cell heavy_4, with example-robot-data's Panda in place of the built-in one.
# Needs: pip install example-robot-data
robot:
  urdf: package://example-robot-data/robots/panda_description/urdf/panda.urdf
  srdf: package://example-robot-data/robots/panda_description/srdf/panda.srdf
  group: arm
  tool: panda_hand_tcp
start: [0.0, -0.4, 0.0, -2.0, 0.0, 1.6, 0.785]
obstacles:
- name: table
  size: [1.6, 2.0, 0.05]
  position: [0.3, 0.0, -0.03]
- name: feeder
  size: [0.22, 0.22, 0.06]
  position: [0.28, 0.37, 0.03]
- name: fixture
  size: [0.22, 0.22, 0.09]
  position: [0.41, -0.32, 0.045]
- name: divider
  size: [0.6, 0.04, 0.47]
  position: [0.6, 0.0, 0.235]
object:
  size: [0.2, 0.06, 0.06]
  mass: 0.1
pick:
  position: [0.28, 0.37, 0.09]
  yaw: 0.97
place:
  position: [0.41, -0.32, 0.12]
  yaw: -0.68
simulation: {object_mass: 6.8}
