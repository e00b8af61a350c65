"""Scripts that measure the package and write the pages of figures under docs/."""
