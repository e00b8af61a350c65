"""How good predictions are. Results are plain values, under the keys of `evaluate --json`."""
