# Kinova Gen3 (7 joints) with a Robotiq 2F-85, under ros2_kortex.
# After a fault its controller still reports success, so the fault topic is essential.
trajectory_action: /joint_trajectory_controller/follow_joint_trajectory
joint_states: /joint_states
joints: [joint_1, joint_2, joint_3, joint_4, joint_5, joint_6, joint_7]
efforts: {unit: Nm, sign: -1}  # its sensors report the load on each joint
gripper:
  type: ParallelGripperCommand
  action: /robotiq_gripper_controller/gripper_cmd
  joint: robotiq_85_left_knuckle_joint
speed: 0.1
rated_payload: 2.0  # at full reach
fault: {topic: /fault_controller/internal_fault, type: example_interfaces/msg/Bool, field: data}
recovery:
- {name: /fault_controller/reset_fault, type: example_interfaces/srv/Trigger}
