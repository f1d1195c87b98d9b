"""Grammars as such: their notation, and how trees are drawn, counted and parsed."""
