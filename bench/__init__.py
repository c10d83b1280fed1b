"""The benchmarks. bench/run lists the parts; the other modules serve them."""
