"""Each script rewrites sections of the docs: `python -m benchmarks.NAME FOLDER [SECTION ...]`.

docs/real-tables.md says what FOLDER holds.
"""
