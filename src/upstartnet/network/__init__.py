"""Terms, the flat record of a network, and the kernels that score it."""
