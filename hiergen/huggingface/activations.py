"""A Hugging Face model's hidden states and attention weights on one text."""

import re
from typing import Any

import torch

from hiergen.activations import AttentionMap, States
from hiergen.huggingface.batches import Ids

WORD = re.compile(r"[\w'’-]+|\S")  # a punctuation mark is a word of its own


@torch.no_grad()
def word_states(network: Any, tokenizer: Any, text: str) -> States:
    """Return each layer's state at each word's last subword. Of an encoder-decoder, the encoder's."""
    words = list(WORD.finditer(text))
    encoding = tokenizer(text, return_special_tokens_mask=True)
    ids = encoding["input_ids"]
    leading_specials = encoding["special_tokens_mask"].index(0)
    # A word ends where the subwords of the text up to and including it end.
    prefixes = [text[: word.end()] for word in words]
    last_subwords = []
    for prefix_ids in tokenizer(prefixes, add_special_tokens=False)["input_ids"]:
        end = min(leading_specials + len(prefix_ids), len(ids))
        last_subwords.append(end - 1)
    reader = network.get_encoder() if network.config.is_encoder_decoder else network
    output = reader(input_ids=_batch_of_one(ids, network), output_hidden_states=True)
    layers = [states[0, last_subwords].float().cpu().numpy() for states in output.hidden_states]
    return States(tuple(word.group() for word in words), layers)


@torch.no_grad()
def attention_maps(network: Any, tokenizer: Any, prompt: Ids, answer: Ids) -> list[AttentionMap]:
    """Return every attention's weights, over subwords.

    A row is labelled with the token that it reads, as a column is.
    """
    if not network.config.is_encoder_decoder:
        line = prompt + answer
        output = network(input_ids=_batch_of_one(line, network), output_attentions=True)
        labels = _labels(line, tokenizer)
        return _layer_maps("self", labels, labels, getattr(output, "attentions", None))
    decoder_input = [network.generation_config.decoder_start_token_id, *answer]
    output = network(
        input_ids=_batch_of_one(prompt, network),
        decoder_input_ids=_batch_of_one(decoder_input, network),
        output_attentions=True,
    )
    source_labels = _labels(prompt, tokenizer)
    target_labels = _labels(decoder_input, tokenizer)
    return [
        *_layer_maps("source", source_labels, source_labels, output.encoder_attentions),
        *_layer_maps("self", target_labels, target_labels, output.decoder_attentions),
        *_layer_maps("cross", target_labels, source_labels, output.cross_attentions),
    ]


def _batch_of_one(ids: Ids, network: Any) -> torch.Tensor:
    return torch.tensor([ids], device=network.device)


def _labels(ids: Ids, tokenizer: Any) -> tuple[str, ...]:
    """Spell each token for a figure, in which a newline or a space must be visible."""
    labels = []
    for token in ids:
        text = tokenizer.decode([token]).replace("\n", "\\n").strip()
        labels.append(text or "␣")
    return tuple(labels)


def _layer_maps(
    kind: str, queries: tuple[str, ...], keys: tuple[str, ...], attentions: Any
) -> list[AttentionMap]:
    """Return a map for each layer that has attention. `attentions` is None if no layer has."""
    maps = []
    for layer, weights in enumerate(attentions or (), 1):
        if weights is not None:  # (1, head, query, key)
            maps.append(AttentionMap(kind, layer, queries, keys, weights[0].float().cpu().numpy()))
    return maps
