"""A model as one SELECT. `query` puts together what the other modules spell."""
