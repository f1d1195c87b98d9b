"""Make a fairseq architecture of a user's plain torch module. docs/models.md has the contract."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import make_dataclass
from typing import Any

import torch
from fairseq.models import register_model
from torch import Tensor, nn

from hiergen.activations import DECODER, ENCODER, MultiHead
from hiergen.architectures import RECOGNITION_TASKS, TRANSLATION_TASKS, Architecture
from hiergen.errors import InputError, did_you_mean
from hiergen.fairseq_plugins.architectures.encoder_decoder import (
    Decoder,
    Encoder,
    EncoderDecoder,
    EncoderDecoderConfig,
    Maps,
    State,
)
from hiergen.fairseq_plugins.architectures.encoder_only import EncoderOnly
from hiergen.fairseq_plugins.architectures.model import Model, ModelConfig, flag, preset
from hiergen.fairseq_plugins.architectures.padding import move_padding_last
from hiergen.fairseq_plugins.architectures.taps import LayersByStack

# The kinds of the attentions in torch's Transformer layers. Any other goes by its own name.
KINDS_OF_ATTENTION = {"self_attn": "self", "multihead_attn": "cross", "": "attention"}


def architecture(name: str, fast: Mapping[str, Any] | None = None) -> Callable[[type], type]:
    """Register a torch module as `--arch name`. Each keyword of its constructor becomes a flag.

    A module with a `decode` method is an encoder-decoder, and one without is encoder-only.
    `fast` holds its changes to the `fast` recipe.
    """

    def register(network_class: type) -> type:
        if hasattr(network_class, "decode"):
            model = _model_class(name, network_class, _UserEncoderDecoder)
            tasks = TRANSLATION_TASKS
        else:
            model = _model_class(name, network_class, _UserEncoderOnly)
            tasks = RECOGNITION_TASKS
        register_model(name)(model)
        preset(model, Architecture(name, title=name, tasks=tasks, fast=fast or {}))
        return network_class

    return register


def _model_class(name: str, network_class: type, parent: type[Model]) -> type[Model]:
    """Return a subclass of `parent` that builds this network, with a flag for each of its keywords."""
    defaults = _keyword_defaults(network_class)
    flags = [
        (keyword, type(default), flag(default, f"{default} by default"))
        for keyword, default in defaults.items()
    ]

    def build_network(config: ModelConfig, *sizes: int) -> Any:
        keywords = {keyword: getattr(config, keyword) for keyword in defaults}
        return network_class(*sizes, **keywords)

    members = {
        "Config": make_dataclass("Config", flags, bases=(parent.Config,), frozen=True),
        "build_network": staticmethod(build_network),
        "__module__": network_class.__module__,  # so that the model counts as the user's code
    }
    return type(name, (parent,), members)


def _keyword_defaults(network_class: type) -> dict[str, Any]:
    defaults = {}
    for name, parameter in inspect.signature(network_class).parameters.items():
        if parameter.default is not parameter.empty:
            defaults[name] = parameter.default
    return defaults


def _encode(network: Any, tokens: Tensor, pad: int) -> Any:
    """Call the network's `encode`, which is promised that padding comes last."""
    tokens, is_padding, _ = move_padding_last(tokens, pad)
    return network.encode(tokens, is_padding)


class _UserEncoder(Encoder):
    """Owns the user's network, and calls its `encode`."""

    def __init__(self, dictionary: Any, network: Any) -> None:
        super().__init__(dictionary)
        self.network = network

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> State:
        return _encode(self.network, src_tokens, self.dictionary.pad())


class _UserDecoder(Decoder):
    """Calls the network's `decode`. That keeps no state, so it is given all the tokens each time."""

    def __init__(self, dictionary: Any, decode: Callable[[Tensor, State], Tensor]) -> None:
        super().__init__(dictionary)
        self.decode = decode

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        all_tokens = torch.cat([state["tokens"], tokens], 1) if state else tokens
        logits = self.decode(all_tokens, source)  # (batch, all tokens, vocabulary)
        new_logits = logits[:, -tokens.size(1) :].clone()  # a copy, since decoding writes into it
        return new_logits, {"tokens": all_tokens}


class _UserEncoderDecoder(EncoderDecoder):
    """The model around a network that has `encode` and `decode`."""

    Config = EncoderDecoderConfig
    build_network: Callable[..., Any]

    def __init__(self, config: Any, task: Any) -> None:
        super().__init__(config, task)
        source_words = task.source_dictionary
        target_words = task.target_dictionary
        network = self.build_network(config, len(source_words), len(target_words))
        self.attach(_UserEncoder(source_words, network), _UserDecoder(target_words, network.decode))

    def attention_maps(self, src_tokens: Tensor, prev_output_tokens: Tensor) -> Maps:
        """Return no maps: the network has no way to show its attention."""
        return []

    def layers_by_stack(self) -> LayersByStack:
        """Return the modules that the network names in its attribute `inspected_layers`."""
        network = self.encoder.network
        names = getattr(network, "inspected_layers", {})
        if not names:
            return {}
        if not _names_both_stacks(names):
            raise InputError(
                "inspected_layers must list the names of modules for both stacks, as in "
                f'{{"{ENCODER}": ["embedding", "layers"], "{DECODER}": ["embedding", "cell"]}}'
            )
        return {stack: _modules_named(network, names[stack]) for stack in (ENCODER, DECODER)}

    def multi_heads(self) -> list[MultiHead]:
        """Return each `nn.MultiheadAttention` within the named layers."""
        found = []
        for stack, layers in self.layers_by_stack().items():
            for number, layer in enumerate(layers):
                for name, module in layer.named_modules():
                    if isinstance(module, nn.MultiheadAttention):
                        kind = KINDS_OF_ATTENTION.get(name, name)
                        weight = module.out_proj.weight
                        found.append(MultiHead(stack, kind, number, module.num_heads, weight))
        return found


def _names_both_stacks(names: Any) -> bool:
    if not isinstance(names, Mapping) or set(names) != {ENCODER, DECODER}:
        return False
    return all(isinstance(of_stack, list | tuple) and of_stack for of_stack in names.values())


def _modules_named(network: nn.Module, names: Sequence[str]) -> list[nn.Module]:
    """Return the network's modules of these names. A list of modules stands for its members."""
    known = dict(network.named_modules(remove_duplicate=False))
    modules: list[nn.Module] = []
    for name in names:
        if name not in known:
            hint = did_you_mean(str(name), known)
            raise InputError(f'inspected_layers names "{name}", which is no module of it{hint}')
        module = known[name]
        modules += list(module) if isinstance(module, nn.ModuleList) else [module]
    return modules


class _UserEncoderOnly(EncoderOnly):
    """The model around a network whose `encode` gives the logits at each position."""

    Config = ModelConfig
    build_network: Callable[..., Any]

    def add_layers(self, vocabulary_size: int, outputs: int) -> None:
        self.network = self.build_network(self.config, vocabulary_size, outputs)
        self.output = nn.Identity()

    def states(self, tokens: Tensor) -> Tensor:
        return _encode(self.network, tokens, self.pad)
