# No grip from above fits under the roof.
robot: panda
start: [-0.5, -0.4, 0, -2, 0, 1.6, 0.785]
obstacles:
- {name: table, size: [1.6, 2.0, 0.05], position: [0.3, 0, -0.03]}
- {name: feeder, size: [0.08, 0.08, 0.3], position: [0.55, 0.25, 0.15]}
- {name: fixture, size: [0.08, 0.08, 0.3], position: [0.55, -0.25, 0.15]}
object: {size: [0.04, 0.04, 0.1], mass: 0.1}
pick: {position: [0.55, 0.25, 0.35], yaw: 0}
place: {position: [0.55, -0.25, 0.35], yaw: 0}
simulation:
  arm: stiff
  hidden_obstacles:
  - {name: roof, size: [0.2, 0.2, 0.02], position: [0.58, 0.25, 0.52]}
