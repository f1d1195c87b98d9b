"""A model's settings for writing text. This module does not import transformers."""

from typing import Any


def end_tokens(network: Any, tokenizer: Any) -> set[int]:
    """Return the tokens that end an answer. A chat model's may differ from its tokeniser's."""
    of_network = getattr(network.generation_config, "eos_token_id", None)
    if not isinstance(of_network, list):
        of_network = [of_network]
    return {tokenizer.eos_token_id, *of_network} - {None}


def reset_generation_config(network: Any, start: int, end: int | list[int], pad: int) -> None:
    """Make an encoder-decoder's `generate` plain greedy decoding, with these special tokens.

    All its published settings go, since `generate` takes from them whatever it is not told.
    """
    config_class = type(network.generation_config)
    network.generation_config = config_class(
        decoder_start_token_id=start, eos_token_id=end, pad_token_id=pad
    )
