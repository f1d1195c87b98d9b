"""Read anybody's predictions, and check that they are what they seem to be."""
