"""Thin scikit-learn classes that validate, encode and delegate."""
