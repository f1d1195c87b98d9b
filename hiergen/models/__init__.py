"""Models to ask: fairseq's checkpoints and Hugging Face's."""
