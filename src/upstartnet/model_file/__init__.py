"""The model file: a zip of one JSON header and flat arrays, with no pickle."""
