"""Run single-pass multimodal (CTP) robot policies on ROS 2."""
