# colcon does not look inside a package, so a build from this folder names both.
build: &both
  base-paths: [., interfaces/cmax_msgs]
list: *both
