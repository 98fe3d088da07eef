"""Benchmarks that run the same Spark jobs under Faro and its peers, and check that the rows agree."""
