"""Each layer's vector for each word of a source, from any fairseq model's encoder."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from hiergen.fairseq_plugins.architectures.layers import Stack


def reads_start(model: Any) -> bool:
    """Whether it reads `<s> source`, and not `source </s>`."""
    return any(getattr(model, name, False) for name in ("reads_start", "is_language_model"))


@torch.no_grad()
def layer_states(model: Any, net_input: dict[str, Any], words: int) -> list[Tensor]:
    """(word, width) for the embeddings and then each layer. `net_input` is a batch of one source."""
    tokens, encoder = net_input["src_tokens"], getattr(model, "encoder", model)
    first = int(reads_start(model))
    stack = next((m for m in encoder.modules() if isinstance(m, Stack)), None)
    if stack is not None:
        stack.kept = kept = list[Tensor]()
        try:
            encoder(src_tokens=tokens)
        finally:
            stack.kept = None
        return [states[0, first : first + words] for states in kept]
    table = next(m for m in encoder.modules() if isinstance(m, nn.Embedding))
    found, read = [table(tokens)[0, :words]], net_input
    if encoder is not model and "source_trees" not in net_input:
        read = {key: net_input[key] for key in ("src_tokens", "src_lengths")}
    layers, output = _watched(encoder, read, tokens.size(1))
    if isinstance(output, dict) and "hidden0" in output and "source_trees" not in read:
        return found + _by_prefixes(encoder, tokens[0], words, first)
    if not layers and "source_trees" not in read:  # a word of a tree has its embedding alone
        own = model.states(tokens) if hasattr(model, "per_prefix") else output
        layers = list(_by_word(own, tokens.size(1)))[:1]
    return found + [states[first : first + words] for states in layers]


def _by_prefixes(encoder: Any, tokens: Tensor, words: int, ends: int) -> list[Tensor]:
    """Our recurrent encoders keep each layer's last state alone, and read from left to right."""
    prefixes = [torch.cat([tokens[: n + 1], tokens[words : words + ends]]) for n in range(words)]
    lasts = [encoder(prefix[None], torch.tensor([len(prefix)])) for prefix in prefixes]
    names = [name for n in range(len(lasts[0])) if (name := f"hidden{n}") in lasts[0]]
    return [torch.cat([last[name] for last in lasts]) for name in names]


def _watched(encoder: nn.Module, read: dict[str, Any], length: int) -> tuple[list[Tensor], Any]:
    """What each layer gives: the members of a list of modules, and those of torch's RNNs."""
    layers: list[Tensor] = []

    def keep(module: nn.Module, given: Any, output: Any) -> None:
        lower = list(_lower_layers(module, given[0])) if isinstance(module, nn.RNNBase) else []
        for states in (*lower, output):
            layers.extend(list(_by_word(states, length))[:1])

    def parts(module: nn.Module) -> Iterator[nn.Module]:
        if isinstance(module, nn.RNNBase | nn.ModuleList):
            yield from [module] if isinstance(module, nn.RNNBase) else module
        else:
            yield from (part for child in module.children() for part in parts(child))

    with ExitStack() as hooks:
        for part in parts(encoder):
            hooks.enter_context(part.register_forward_hook(keep))
        return layers, encoder(**read)


def _lower_layers(rnn: Any, given: Any) -> Iterator[Any]:
    """torch returns only the last layer's states, so each shallower network is run as well."""
    sizes, weights = (rnn.input_size, rnn.hidden_size), rnn.state_dict()
    settings = {key: getattr(rnn, key) for key in ("bias", "batch_first", "bidirectional")}
    settings |= {"nonlinearity": rnn.nonlinearity} if isinstance(rnn, nn.RNN) else {}
    settings |= {"proj_size": rnn.proj_size} if rnn.proj_size else {}
    for depth in range(1, rnn.num_layers):
        with torch.random.fork_rng([]):
            lower = type(rnn)(*sizes, num_layers=depth, **settings)
        lower.load_state_dict(weights, strict=False)
        yield lower.to(rnn.weight_ih_l0.device)(given)


def _by_word(value: Any, length: int) -> Iterator[Tensor]:
    """The tensors within it that have a vector for each token, as (token, width)."""
    if isinstance(value, nn.utils.rnn.PackedSequence):
        yield value.data
    elif isinstance(value, Tensor):
        if value.dim() == 3 and value.shape[:2] in ((1, length), (length, 1)):
            yield value.flatten(0, 1)
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _by_word(part, length)
