"""Writes a snapshot in the formats of other tools, always in the graph's frame."""
