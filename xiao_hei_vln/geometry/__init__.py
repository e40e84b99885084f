"""Transforms, camera models, voxels and boxes."""
