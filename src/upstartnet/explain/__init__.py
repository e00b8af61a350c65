"""Reading a trained network in the user's own names and units."""
