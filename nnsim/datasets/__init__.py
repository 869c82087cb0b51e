"""A user's table: from a file or a DataFrame to numbers, with every doubt named."""
