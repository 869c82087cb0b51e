"""`plot` and `table`: from what a user asks for to a figure or a table, for shell and Python."""
