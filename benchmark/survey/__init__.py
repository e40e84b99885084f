"""Accuracy and speed benchmarks of the survey command, on real and simulated scans."""
