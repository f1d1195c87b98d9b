"""fairseq's tasks and criteria: what a model is given, what it is to predict, and the loss."""
