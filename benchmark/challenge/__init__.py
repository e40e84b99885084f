"""The closed-loop benchmark: a simulated robot follows the waypoints of the challenge mode."""
