"""Extracts classified, boxed objects from tracks."""
