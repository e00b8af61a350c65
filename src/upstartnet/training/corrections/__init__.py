"""Small networks of one-test nodes, each of which mends the errors of all before it."""
