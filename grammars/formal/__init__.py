"""Formal languages, one a module. Those of Wang (2021) have the thesis's ranges and splits."""
