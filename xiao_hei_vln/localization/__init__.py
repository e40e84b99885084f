"""Point cloud registration on plain arrays."""
