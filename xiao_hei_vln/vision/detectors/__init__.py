"""2D bounding-box detectors."""
