# Franka's acceleration limits in rad/s², which a URDF cannot hold.
joint_limits:
  panda_joint1: {has_acceleration_limits: true, max_acceleration: 15.0}
  panda_joint2: {has_acceleration_limits: true, max_acceleration: 7.5}
  panda_joint3: {has_acceleration_limits: true, max_acceleration: 10.0}
  panda_joint4: {has_acceleration_limits: true, max_acceleration: 12.5}
  panda_joint5: {has_acceleration_limits: true, max_acceleration: 15.0}
  panda_joint6: {has_acceleration_limits: true, max_acceleration: 20.0}
  panda_joint7: {has_acceleration_limits: true, max_acceleration: 20.0}
