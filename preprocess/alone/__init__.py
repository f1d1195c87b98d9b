"""Sentences alone, with no source before them: what a language model is trained on and judges."""
