"""The voxel map: submaps, free-space carving, structure segmentation and projection."""
