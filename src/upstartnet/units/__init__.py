"""Ways of training one node."""
