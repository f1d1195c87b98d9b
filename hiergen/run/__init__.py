"""One run: data, training, decoding and scoring; and questions to the model that it leaves."""
