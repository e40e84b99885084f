"""The tolerances that tracking and object extraction share."""

MEASUREMENT_ERROR_M = 0.04  # of a point or a box's side, from real poses, depth and voxel size
CONTACT_GAP_M = 0.12  # two things this close touch; a sensor misses the last centimeters
MAX_DISTINCT_OVERLAP = 0.45  # two boxes or voxel sets that overlap more are one object
MAX_MISS_RANGE_M = 6.0  # a farther view may miss an object only because it is small
