# An xArm7 with a bare flange, and a panel that is missing from the scene.
# Needs: pip install example-robot-data
robot:
  urdf: package://example-robot-data/robots/xarm_description/urdf/xarm7.urdf
  srdf: package://example-robot-data/robots/xarm_description/srdf/xarm7.srdf
  group: xarm7
  tool: link_eef
  tool_offset: {position: [0, 0, 0.03]}  # half the part's height, so the flange meets its top
start: [0.7, -0.5, 0, 0.9, 0, 1.4, 0]
obstacles:
- {name: table, size: [1.6, 2.0, 0.05], position: [0.3, 0.0, -0.03]}
- {name: feeder, size: [0.22, 0.22, 0.06], position: [0.35, 0.33, 0.03]}
- {name: fixture, type: cylinder, radius: 0.12, height: 0.1, position: [0.35, -0.33, 0.05]}
object: {size: [0.12, 0.05, 0.06], mass: 0.2}
pick: {position: [0.35, 0.33, 0.09], yaw: 0.6}
place: {position: [0.35, -0.33, 0.13], yaw: -0.6}
simulation:
  hidden_obstacles:
  - {name: forgotten_panel, size: [0.5, 0.04, 0.3], position: [0.58, 0.0, 0.15]}
