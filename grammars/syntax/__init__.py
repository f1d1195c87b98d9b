"""Grammars apart from any task: how they are read and checked, and their trees drawn and parsed."""
