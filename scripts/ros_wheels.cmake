# The ROS wheels export include paths of the machine that built them. ROS from apt has none such.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target ${imported})
  get_target_property(directories ${target} INTERFACE_INCLUDE_DIRECTORIES)
  if(directories MATCHES "^/opt/python/")
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
  endif()
endforeach()
