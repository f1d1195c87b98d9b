"""Show a person what a command found, by subject.

Each function takes the object that `--json` would print. Users' text is printed as it is, and is
never read as markup.
"""
