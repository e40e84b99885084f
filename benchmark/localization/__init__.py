"""Relocalization and loop closure: `python -m benchmark.localization`."""
