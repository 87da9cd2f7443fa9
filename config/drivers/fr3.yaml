# Franka FR3 under franka_ros2. A reflex is a hardware error, which ends the joint states too.
trajectory_action: /fr3_arm_controller/follow_joint_trajectory
joint_states: /franka/joint_states  # /joint_states is a relay that restamps old values
joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
efforts: {unit: Nm, sign: 1}  # from sensors behind the gears, gravity included
gripper:
  type: GripperCommand
  action: /franka_gripper/gripper_action
  joint: fr3_finger_joint1
  joint_states: /franka_gripper/joint_states
  max_effort: 40.0  # N
  grasp_window: 0.005  # the hand's default_grasp_epsilon
speed: 0.1
rated_payload: 3.0
recovery:
- {name: /action_server/error_recovery, type: franka_msgs/action/ErrorRecovery}
- name: /controller_manager/set_hardware_component_state
  type: controller_manager_msgs/srv/SetHardwareComponentState
  request: {name: FrankaHardwareInterface, target_state: {id: 3, label: active}}
- name: /controller_manager/switch_controller
  type: controller_manager_msgs/srv/SwitchController
  request: {activate_controllers: [joint_state_broadcaster, fr3_arm_controller], strictness: 1}
