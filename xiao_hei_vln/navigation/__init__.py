"""The floor plan, the occupancy grid, approach poses and path planning."""
