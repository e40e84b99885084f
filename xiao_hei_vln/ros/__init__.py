"""The live node: the only package that imports rclpy."""
