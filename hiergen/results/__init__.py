"""Result folders, the records in them, and the CSV files that list them."""
