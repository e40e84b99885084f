"""Output artifacts of a run: HTML reports, renderings, PLY files and ROS messages."""
