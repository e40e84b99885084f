"""Conversion of ROS messages into lidar scans and camera frames with map poses."""
