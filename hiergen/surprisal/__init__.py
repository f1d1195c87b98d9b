"""Each word's surprisal under a language model."""
