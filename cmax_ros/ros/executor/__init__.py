"""The executor node, and its driver for ros2_control."""
