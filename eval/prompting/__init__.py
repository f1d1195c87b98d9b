"""What a model is asked: prompts, candidates, and their export to other tools."""
