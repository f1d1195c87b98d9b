"""Use a trained model: decode, score given outputs, and read its states."""
