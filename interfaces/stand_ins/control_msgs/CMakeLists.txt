cmake_minimum_required(VERSION 3.21)
project(control_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(action_msgs REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)
find_package(trajectory_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  action/FollowJointTrajectory.action
  action/GripperCommand.action
  action/ParallelGripperCommand.action
  msg/GripperCommand.msg
  msg/JointComponentTolerance.msg
  msg/JointTolerance.msg
  msg/JointTrajectoryControllerState.msg
  msg/SpeedScalingFactor.msg
  DEPENDENCIES action_msgs builtin_interfaces sensor_msgs std_msgs trajectory_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
