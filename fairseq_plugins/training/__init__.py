"""Recipes, optimisers, stopping rules, the trainer and its checkpoints."""
