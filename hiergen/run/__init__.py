"""Train a model, evaluate one, or do both."""
