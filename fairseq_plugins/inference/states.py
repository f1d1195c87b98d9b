"""Each layer's vector for each word of a source, from any fairseq model's encoder."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from hiergen.fairseq_plugins.architectures.layers import Stack


def reads_start(model: Any) -> bool:
    """Whether the model reads `<s> source`, and not `source </s>`."""
    return getattr(model, "reads_start", False) or getattr(model, "is_language_model", False)


@torch.no_grad()
def layer_states(model: Any, net_input: dict[str, Any], words: int) -> list[Tensor]:
    """Return the embeddings of a source's `words`, and then each layer's states: each (word, width).

    `net_input` is a batch of that one source.
    """
    tokens = net_input["src_tokens"]  # (1, time)
    encoder = getattr(model, "encoder", model)
    first_word = 1 if reads_start(model) else 0
    word_rows = slice(first_word, first_word + words)

    stack = _first_module(encoder, Stack)
    if stack is not None:
        return [states[0, word_rows] for states in _stack_states(encoder, stack, tokens)]

    embeddings = _first_module(encoder, nn.Embedding)(tokens)[0, :words]
    reads_trees = "source_trees" in net_input
    if encoder is not model and not reads_trees:
        net_input = {"src_tokens": tokens, "src_lengths": net_input["src_lengths"]}
    layers, output = _run_with_hooks(encoder, net_input, tokens.size(1))
    if not reads_trees:  # a word of a tree has its embedding alone
        if isinstance(output, dict) and "hidden0" in output:
            return [embeddings, *_states_by_prefix(encoder, tokens[0], words, reads_start(model))]
        if not layers:  # the encoder has no layers to tell apart, so its output stands for them
            is_encoder_only = hasattr(model, "per_prefix")
            last_layer = model.states(tokens) if is_encoder_only else output
            states = _find_token_states(last_layer, tokens.size(1))
            layers = [] if states is None else [states]
    return [embeddings, *(states[word_rows] for states in layers)]


def _first_module(network: nn.Module, kind: type) -> Any:
    """Return the first module of this class within the network, or None."""
    return next((module for module in network.modules() if isinstance(module, kind)), None)


def _stack_states(encoder: nn.Module, stack: Stack, tokens: Tensor) -> list[Tensor]:
    """Return the embeddings and each layer's output (1, time, width) in one of our Transformers."""
    states: list[Tensor] = []

    def record(tap: nn.Module, inputs: Any, output: Tensor) -> None:
        states.append(output)

    with ExitStack() as hooks:
        for tap in stack.taps():
            hooks.enter_context(tap.register_forward_hook(record))
        encoder(src_tokens=tokens)
    return states


def _states_by_prefix(encoder: Any, tokens: Tensor, words: int, add_eos: bool) -> list[Tensor]:
    """Return each layer's states (word, width) in one of our recurrent encoders.

    These keep only each layer's last state, so they are run on every prefix of the source.
    A language model needs `add_eos`: it drops a source's last token as it puts <s> first.
    """
    eos = tokens[words : words + 1]
    outputs = []
    for length in range(1, words + 1):
        prefix = torch.cat([tokens[:length], eos]) if add_eos else tokens[:length]
        outputs.append(encoder(prefix[None], torch.tensor([len(prefix)])))
    layers: list[Tensor] = []
    while f"hidden{len(layers)}" in outputs[0]:
        name = f"hidden{len(layers)}"
        layers.append(torch.cat([output[name] for output in outputs]))
    return layers


def _run_with_hooks(
    encoder: nn.Module, inputs: dict[str, Any], length: int
) -> tuple[list[Tensor], Any]:
    """Run any encoder. Return the states (token, width) that its layers gave, and its output."""
    layers: list[Tensor] = []

    def record(module: nn.Module, module_inputs: Any, module_output: Any) -> None:
        outputs = [module_output]
        if isinstance(module, nn.RNNBase):
            outputs = [*_lower_layer_outputs(module, module_inputs[0]), module_output]
        for output in outputs:
            states = _find_token_states(output, length)
            if states is not None:
                layers.append(states)

    with ExitStack() as hooks:
        for layer in _layers_of(encoder):
            hooks.enter_context(layer.register_forward_hook(record))
        encoder_output = encoder(**inputs)
    return layers, encoder_output


def _layers_of(module: nn.Module) -> Iterator[nn.Module]:
    """Yield what count as layers: torch's RNNs, and the members of any list of modules."""
    if isinstance(module, nn.RNNBase):
        yield module
    elif isinstance(module, nn.ModuleList):
        yield from module
    else:
        for child in module.children():
            yield from _layers_of(child)


def _lower_layer_outputs(rnn: Any, inputs: Any) -> Iterator[Any]:
    """Yield the output of each layer of one of torch's RNNs but the last.

    torch returns only the last layer's states, so each shallower network is built and run.
    """
    settings = {
        "bias": rnn.bias,
        "batch_first": rnn.batch_first,
        "bidirectional": rnn.bidirectional,
    }
    if isinstance(rnn, nn.RNN):
        settings["nonlinearity"] = rnn.nonlinearity
    if rnn.proj_size:
        settings["proj_size"] = rnn.proj_size
    for depth in range(1, rnn.num_layers):
        with torch.random.fork_rng([]):  # building a network draws numbers
            shallower = type(rnn)(rnn.input_size, rnn.hidden_size, num_layers=depth, **settings)
        shallower.load_state_dict(rnn.state_dict(), strict=False)
        yield shallower.to(rnn.weight_ih_l0.device)(inputs)


def _find_token_states(output: Any, length: int) -> Tensor | None:
    """Return the first tensor within a module's output that has a vector for each token.

    The batch is one source of `length` tokens, and the result is (token, width).
    """
    if isinstance(output, nn.utils.rnn.PackedSequence):
        return output.data
    if isinstance(output, Tensor):
        is_by_token = output.dim() == 3 and output.shape[:2] in ((1, length), (length, 1))
        return output.flatten(0, 1) if is_by_token else None
    if isinstance(output, dict):
        output = list(output.values())
    if isinstance(output, list | tuple):
        for part in output:
            states = _find_token_states(part, length)
            if states is not None:
                return states
    return None
