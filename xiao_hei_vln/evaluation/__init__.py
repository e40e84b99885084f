"""Scores a scene graph against ground truth and attributes misses to pipeline stages."""
