# Joint 1 jams over part of its range. No built-in explanation describes that.
robot: panda
start: [0.0, -1.0, 0.0, -2.6, 0.0, 1.7, 0.785]
obstacles:
- name: table
  size: [1.6, 2.0, 0.05]
  position: [0.3, 0.0, -0.03]
- name: feeder
  size: [0.22, 0.22, 0.119]
  position: [0.27, -0.396, 0.0595]
- name: fixture
  size: [0.22, 0.22, 0.113]
  position: [0.357, 0.404, 0.0565]
- name: divider
  size: [0.6, 0.04, 0.402]
  position: [0.546, 0.0, 0.201]
object:
  size: [0.2, 0.06, 0.06]
  mass: 0.1
pick:
  position: [0.27, -0.396, 0.149]
  yaw: -1.029
place:
  position: [0.357, 0.404, 0.143]
  yaw: 0.492
simulation:
  jams:
  - joint: panda_joint1
    range: [-2.8973, -0.28]
