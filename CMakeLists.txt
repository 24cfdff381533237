cmake_minimum_required(VERSION 3.21)
project(buildrec_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)
find_package(action_msgs REQUIRED)
include(scripts/ros_wheels.cmake)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Belief.msg
  msg/Candidate.msg
  msg/Place.msg
  msg/RecognizedBuilding.msg
  msg/RelativePose.msg
  msg/Track.msg
  srv/LoadDatabase.srv
  srv/Recognize.srv
  action/Relocalize.action
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs)

# rosidl has already installed a Python package of this name. Our modules go beside its msg/.
ament_get_python_install_dir(python_directory)
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${python_directory}/${PROJECT_NAME}
  PATTERN "*.pyc" EXCLUDE PATTERN "data/msg" EXCLUDE)
# In the source, data/msg is a link. Bags are written from these definitions, with no ROS.
install(DIRECTORY msg DESTINATION ${python_directory}/${PROJECT_NAME}/data)

install(PROGRAMS scripts/buildrec DESTINATION bin)
install(PROGRAMS scripts/recognizer DESTINATION bin RENAME buildrec-recognizer)
install(PROGRAMS scripts/buildrec scripts/recognizer examples/navigator.py
  DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN "*.pyc" EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
