"""Growing and pruning a network, and choosing its settings."""
