"""Bag inspection: topic statistics, errors that block a replay, and a suggested config."""
