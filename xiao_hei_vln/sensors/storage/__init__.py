"""Readers for complete and truncated bag files, one module per storage format."""
