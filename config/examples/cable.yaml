# A cable pulls on the wrist like a spring. No built-in explanation describes that.
robot: panda
start: [0.0, -1.0, 0.0, -2.6, 0.0, 1.7, 0.785]
obstacles:
- name: table
  size: [1.6, 2.0, 0.05]
  position: [0.3, 0.0, -0.03]
- name: feeder
  size: [0.22, 0.22, 0.122]
  position: [0.311, -0.432, 0.061]
- name: fixture
  size: [0.22, 0.22, 0.082]
  position: [0.306, 0.385, 0.041]
- name: divider
  size: [0.6, 0.04, 0.408]
  position: [0.577, 0.0, 0.204]
object:
  size: [0.2, 0.06, 0.06]
  mass: 0.1
pick:
  position: [0.311, -0.432, 0.152]
  yaw: -0.699
place:
  position: [0.306, 0.385, 0.112]
  yaw: 1.137
simulation:
  cable:
    anchor: [-0.58, 0.06, 0.23]
    stiffness: 5000.0
    length: 1.064
