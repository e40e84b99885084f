"""The processing stages, their scheduler, and replay."""
