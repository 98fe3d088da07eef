"""What the tests and the benchmarks share: real server processes, Spark sessions and generated rows."""
