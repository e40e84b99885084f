"""Performance benchmarks: `python -m benchmark.speed`."""
