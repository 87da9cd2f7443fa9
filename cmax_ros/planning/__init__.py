"""Search, values, incorrect sets and agents. No robot, no ROS."""
