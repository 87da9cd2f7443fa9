# KUKA LBR iiwa under lbr_fri_ros2_stack. Set `open_loop: false` in lbr_system_config.yaml:
# by default the driver publishes its commands as measurements, which hides every discrepancy.
# A fault closes the connection, and only relaunching the driver clears it.
# The driver has no gripper: add a section for yours, as in generic.yaml.
trajectory_action: /lbr/joint_trajectory_controller/follow_joint_trajectory
joint_states: /lbr/joint_states
robot_description: /lbr/robot_description
joints: [lbr_A1, lbr_A2, lbr_A3, lbr_A4, lbr_A5, lbr_A6, lbr_A7]
efforts: {unit: Nm, sign: 1}  # from sensors behind the gears, filtered at 10 Hz
speed: 0.1
rated_payload: 7.0  # 14 for the iiwa 14
