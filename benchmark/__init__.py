"""Synthetic scenes, baselines, and accuracy and speed benchmarks. Not installed."""
