# Any arm under ros2_control's joint_trajectory_controller. Copy this file to describe your own.
trajectory_action: /joint_trajectory_controller/follow_joint_trajectory
joint_states: /joint_states
gripper:  # remove this section if the arm has none
  type: GripperCommand  # the stock controller on Kilted takes ParallelGripperCommand
  action: /gripper_controller/gripper_cmd
speed: 0.1
