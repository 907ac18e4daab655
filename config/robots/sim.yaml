# The simulated ALOHA that sim_node runs. Topics are relative, so a namespace moves them all.
cameras:
  top: {topic: sim/top/image_raw}
  front: {topic: sim/front/image_raw}

urdf: aloha.urdf
collision: {table: 0.0}

groups:
  left_arm:
    tip: left_tool
    state_topic: sim/joint_states
    action_topic: ctp/command
    adapter: {type: joint_state, topic: sim/joint_commands}
    limits: {velocity: 3.0, acceleration: 20.0, jerk: 400.0, tracking: 0.35}
    joints:
      left_waist: {limits: {position: [-3.14, 3.14]}}
      left_shoulder: {limits: {position: [-1.85, 1.25]}}
      left_elbow: {limits: {position: [-1.76, 1.6]}}
      left_forearm_roll: {limits: {position: [-3.14, 3.14]}}
      left_wrist_angle: {limits: {position: [-1.86, 2.23]}}
      left_wrist_rotate: {limits: {position: [-3.14, 3.14]}}
  left_gripper:
    kind: gripper
    state_topic: sim/joint_states
    action_topic: ctp/command
    adapter: {type: joint_state, topic: sim/joint_commands}
    limits: {position: [0, 1], velocity: 5.0, acceleration: 80.0, jerk: 3000.0}
    joints:
      left_gripper: {unit: fraction, urdf: {name: left_finger, range: [0.021, 0.057]}}
  right_arm:
    tip: right_tool
    state_topic: sim/joint_states
    action_topic: ctp/command
    adapter: {type: joint_state, topic: sim/joint_commands}
    limits: {velocity: 3.0, acceleration: 20.0, jerk: 400.0, tracking: 0.35}
    joints:
      right_waist: {limits: {position: [-3.14, 3.14]}}
      right_shoulder: {limits: {position: [-1.85, 1.25]}}
      right_elbow: {limits: {position: [-1.76, 1.6]}}
      right_forearm_roll: {limits: {position: [-3.14, 3.14]}}
      right_wrist_angle: {limits: {position: [-1.86, 2.23]}}
      right_wrist_rotate: {limits: {position: [-3.14, 3.14]}}
  right_gripper:
    kind: gripper
    state_topic: sim/joint_states
    action_topic: ctp/command
    adapter: {type: joint_state, topic: sim/joint_commands}
    limits: {position: [0, 1], velocity: 5.0, acceleration: 80.0, jerk: 3000.0}
    joints:
      right_gripper: {unit: fraction, urdf: {name: right_finger, range: [0.021, 0.057]}}
