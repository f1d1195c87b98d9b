"""Formal languages, one to a module. Those of Wang (2021) have the thesis's ranges and splits.

A language's signature hashes the names of its functions, so even naming a lambda changes it.
"""
