# Any arm under ros2_control's joint_trajectory_controller. Copy this file to describe your own.
trajectory_action: /joint_trajectory_controller/follow_joint_trajectory
joint_states: /joint_states
efforts: {unit: Nm, sign: 1}  # `cmax check` tests both against the arm's weight
gripper:  # remove this section if the arm has none
  type: GripperCommand  # the stock controller on Kilted takes ParallelGripperCommand
  action: /gripper_controller/gripper_cmd
  # For suction, or any tool without two fingers, give its goals: hold: 1.0 and release: 0.0
speed: 0.1
