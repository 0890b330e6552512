"""Speed, size and accuracy, measured beside the peers. See docs/benchmarks."""
