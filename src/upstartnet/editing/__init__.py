"""The whole model as a table that goes out to a spreadsheet, and comes back edited."""
