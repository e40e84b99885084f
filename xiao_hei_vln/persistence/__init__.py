"""The map archive, the detection log and the run directory."""
