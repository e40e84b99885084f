"""Point classification and object extraction for outdoor multi-return lidar scans."""
