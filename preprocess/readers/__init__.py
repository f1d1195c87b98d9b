"""Read other people's files: their columns, what those mean, and how their words are spelled."""
