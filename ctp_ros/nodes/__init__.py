"""Thin ROS 2 nodes, robot adapters and message conversion."""
