"""Reading tables from files, and writing results to them.

Each format yields batches of `Cells`, as text wherever the file holds text, and decides no kinds.
`reading` hands their columns to the typer for training, and `following` for a trained model.
"""
