"""Accuracy on real rooms, and the fitting of the object model: `python -m benchmark.real`."""
