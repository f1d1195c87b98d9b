"""A Hugging Face model's hidden states and attention weights on one text."""

import re
from typing import Any

import torch

from hiergen.activations import AttentionMap, States
from hiergen.huggingface.batches import Ids

WORD = re.compile(r"[\w'’-]+|\S")  # a punctuation mark is a word of its own
# Of these, transformers may give each layer's output and then the normalised last, but no embeddings.
RECURRENT_TYPES = {"mamba", "mamba2", "falcon_mamba", "rwkv", "xlstm"}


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
    hidden_states = _hidden_states(network, _batch_of_one(ids, network))
    layers = [states[0, last_subwords].float().cpu().numpy() for states in hidden_states]
    return States(tuple(word.group() for word in words), layers)


def _hidden_states(network: Any, ids: torch.Tensor) -> list[torch.Tensor]:
    """Return the embeddings and then each layer's output, of which the last is normalised."""
    reader = network.get_encoder() if network.config.is_encoder_decoder else network
    states = list(reader(input_ids=ids, output_hidden_states=True).hidden_states)
    if network.config.model_type in RECURRENT_TYPES:
        embeddings = network.get_input_embeddings()(ids)
        if not torch.equal(states[0], embeddings):
            return [embeddings, *states[:-2], states[-1]]
    return states


@torch.no_grad()
def attention_maps(
    network: Any, tokenizer: Any, prompt: Ids, answer: Ids, kind: str = "self"
) -> list[AttentionMap]:
    """Return every attention's weights, over subwords.

    A row is labelled with the token that it reads, as a column is. The `answer` of an
    encoder-decoder is all that its decoder reads, from the start token on. `kind` is that of any
    other model's attention.
    """
    if not network.config.is_encoder_decoder:
        line = prompt + answer
        output = network(input_ids=_batch_of_one(line, network), output_attentions=True)
        labels = _labels(line, tokenizer)
        return _layer_maps(kind, labels, labels, getattr(output, "attentions", None))
    output = network(
        input_ids=_batch_of_one(prompt, network),
        decoder_input_ids=_batch_of_one(answer, network),
        output_attentions=True,
    )
    source_labels = _labels(prompt, tokenizer)
    target_labels = _labels(answer, tokenizer)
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
        # Weights are (1, head, query, key). Under their name, RWKV gives its layers' outputs.
        if weights is not None and weights.dim() == 4:
            maps.append(AttentionMap(kind, layer, queries, keys, weights[0].float().cpu().numpy()))
    return maps
