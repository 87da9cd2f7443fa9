# The simulator node. Its names are relative and its own, so no real controller answers to them.
real: false
trajectory_action: sim/follow_joint_trajectory
joint_states: sim/joint_states
robot_description: sim/robot_description
gripper: {type: GripperCommand, action: sim/gripper_cmd, hold: 0.0, release: 1.0}
speed: 1.0
max_failures: 25
fault: {topic: sim/fault, type: std_msgs/msg/Bool, field: data}
recovery:
- {name: sim/recover, type: std_srvs/srv/Trigger}
