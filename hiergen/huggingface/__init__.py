"""Hugging Face models, asked in token ids. These need torch and transformers, and not fairseq."""
