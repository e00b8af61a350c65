"""Reading tables from files.

Each format yields batches of `Cells`, as text wherever the file holds text. `reading` then gives
whole columns a kind: by a guess for training, and by a model's schema for prediction.
"""
