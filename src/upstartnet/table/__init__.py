"""Reading files, and the fitted schema that turns a frame into a matrix."""
