"""The units of the paper, and any scikit-learn classifier as a unit."""
