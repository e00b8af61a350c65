"""Nodes that each make one test, or test one rule."""
