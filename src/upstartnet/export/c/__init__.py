"""A model as one C file: `runtime.c`, constant tables, and a line for each effect."""
