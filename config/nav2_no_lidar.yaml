# Nav2 (Jazzy) for a robot with a camera, wheel odometry and no lidar:
#   ros2 launch buildrec_ros localization.launch.py database:=site.db image:=/camera/image_raw
#   ros2 launch nav2_bringup navigation_launch.py params_file:=THIS_FILE
# Nothing here sees obstacles. Add a depth camera or bumpers to the costmaps before driving near any.
# What is left out has Nav2's default.

bt_navigator:
  ros__parameters:
    robot_base_frame: base_footprint
    error_code_names: [compute_path_error_code, follow_path_error_code]

controller_server:
  ros__parameters:
    controller_plugins: [FollowPath]
    progress_checker_plugins: [progress_checker]
    goal_checker_plugins: [goal_checker]
    progress_checker:
      plugin: nav2_controller::SimpleProgressChecker
    goal_checker:
      plugin: nav2_controller::SimpleGoalChecker
      xy_goal_tolerance: 0.5
    # It needs map to odom at the present time, and so stops the robot once that is lost.
    FollowPath:
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      desired_linear_vel: 0.5
      lookahead_dist: 1.2
      rotate_to_heading_angular_vel: 0.6  # faster turns blur the camera

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_footprint
      robot_radius: 0.3
      rolling_window: true
      width: 6
      height: 6
      resolution: 0.1
      plugins: [inflation_layer]
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer

global_costmap:
  global_costmap:
    ros__parameters:
      global_frame: map
      robot_base_frame: base_footprint
      robot_radius: 0.3
      initial_transform_timeout: 86400.0  # there is no transform until the robot has found itself
      # Free space round the robot, so a goal must lie within 100 m. With an occupancy grid
      # (localization.launch.py map:=FILE), put static_layer first and switch the window off.
      rolling_window: true
      width: 200
      height: 200
      resolution: 0.25
      update_frequency: 1.0
      plugins: [inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_subscribe_transient_local: true
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer

planner_server:
  ros__parameters:
    planner_plugins: [GridBased]
    GridBased:
      plugin: nav2_navfn_planner::NavfnPlanner

behavior_server:
  ros__parameters:
    robot_base_frame: base_footprint

# navigation_launch.py starts these two, and neither starts without a source or a dock.
collision_monitor:
  ros__parameters:
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    polygons: [footprint]
    footprint:
      type: polygon
      action_type: approach
      footprint_topic: local_costmap/published_footprint
    observation_sources: [scan]
    scan:
      type: scan
      enabled: false  # a source that is on and silent stops the robot

docking_server:
  ros__parameters:
    base_frame: base_footprint
    dock_plugins: [dock]
    dock:
      plugin: opennav_docking::SimpleChargingDock
