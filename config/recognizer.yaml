# Every parameter of the recognizer, at its default. docs/node.md explains them.
/**:
  ros__parameters:
    database: ""
    autostart: true

    threshold: 0.0  # 0 takes the method's own
    building_gate: false
    threads: 0  # 0 allows every core
    max_rate_hz: 0.0  # 0 is as fast as frames come

    image_transport: auto  # auto, raw or compressed
    camera_timeout_s: 2.0
    calibration: ""  # a calibration YAML, used instead of camera_info
    rectified: false
    rotate_deg: 0  # clockwise, to upright; 0 goes by the mounting

    estimate_pose: true
    map_frame: map
    base_frame: base_footprint
    # The optical frame in base_frame, as x, y, z, qx, qy, qz, qw. Left out, it comes from TF.
    # This is a level camera, 1.2 m up, that looks forward:
    # camera_mounting: [0.0, 0.0, 1.2, -0.5, 0.5, -0.5, 0.5]
    max_tilt_deg: 30.0

    relocalize_timeout_s: 30.0
    max_speed_mps: 2.0
    max_seed_age_s: 2.0

    localize: false  # localization.launch.py switches it on
    planar: true
    transform_tolerance_s: 1.0
    auto_seed: false
