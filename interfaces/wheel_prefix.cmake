# Included in each project() when building against the ROS 2 wheels.

# Their Python generator targets export an include folder that they do not ship.
function(drop_missing_includes)
  get_directory_property(targets IMPORTED_TARGETS)
  list(FILTER targets INCLUDE REGEX "__rosidl_generator_py$")
  foreach(target IN LISTS targets)
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
  endforeach()
endfunction()

cmake_language(DEFER CALL drop_missing_includes)
