"""The commands, by subject. Each is a function whose docstring is its `--help`."""
