"""wdsl: a language and runner for verified matmul benchmarks."""
