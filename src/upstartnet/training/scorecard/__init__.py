"""One node of banded columns, whose scores are whole points."""
