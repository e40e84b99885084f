"""The decisions of an autonomous challenge run. The node and the benchmark both drive them."""
