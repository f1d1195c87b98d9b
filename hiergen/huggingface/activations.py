"""A Hugging Face model's hidden states and attention weights on one text."""

import re
from typing import Any

import torch

from hiergen.activations import AttentionMap, States
from hiergen.huggingface.loading import Ids

WORD = re.compile(r"[\w'’-]+|\S")


@torch.no_grad()
def word_states(network: Any, tokenizer: Any, text: str) -> States:
    """Each word's last subword stands for it. Of an encoder-decoder, the encoder's states."""
    words = list(WORD.finditer(text))
    whole = tokenizer(text, return_special_tokens_mask=True)
    before = whole["special_tokens_mask"].index(0)
    parts = tokenizer([text[: word.end()] for word in words], add_special_tokens=False)
    last = [min(before + len(ids), len(whole["input_ids"])) - 1 for ids in parts["input_ids"]]
    reader = network.get_encoder() if network.config.is_encoder_decoder else network
    tokens = torch.tensor([whole["input_ids"]], device=network.device)
    layers = reader(input_ids=tokens, output_hidden_states=True).hidden_states
    return States(tuple(w[0] for w in words), [h[0, last].float().cpu().numpy() for h in layers])


@torch.no_grad()
def attention_maps(network: Any, tokenizer: Any, read: Ids, written: Ids) -> list[AttentionMap]:
    """Over subwords. A row is labelled with the token that it reads, as a column is."""

    def batch(ids: Ids) -> torch.Tensor:
        return torch.tensor([ids], device=network.device)

    if network.config.is_encoder_decoder:
        fed = [network.generation_config.decoder_start_token_id, *written]
        found = network(input_ids=batch(read), decoder_input_ids=batch(fed), output_attentions=True)
        kinds = [
            ("source", read, read, found.encoder_attentions),
            ("self", fed, fed, found.decoder_attentions),
            ("cross", fed, read, found.cross_attentions),
        ]
    else:
        found = network(input_ids=batch(line := read + written), output_attentions=True)
        kinds = [("self", line, line, getattr(found, "attentions", None))]

    def labels(ids: Ids) -> tuple[str, ...]:
        return tuple(tokenizer.decode([i]).replace("\n", "\\n").strip() or "␣" for i in ids)

    return [
        AttentionMap(kind, layer, labels(queries), labels(keys), weights[0].float().cpu().numpy())
        for kind, queries, keys, layers in kinds
        for layer, weights in enumerate(layers or (), 1)
        if weights is not None
    ]
