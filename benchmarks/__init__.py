"""Side-by-side benchmarks, run by `./run bench`."""
