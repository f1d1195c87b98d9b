"""Surface rules, which make a task's choice from the string of words alone, and the search for them."""
