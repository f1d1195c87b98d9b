"""Make a fairseq architecture of a user's plain torch module. docs/models.md has the contract."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import make_dataclass
from typing import Any

import torch
from fairseq.models import register_model
from torch import Tensor, nn

from hiergen.architectures import RECOGNITION_TASKS, TRANSLATION_TASKS, Architecture
from hiergen.fairseq_plugins.architectures.encoder_decoder import (
    Decoder,
    Encoder,
    EncoderDecoder,
    EncoderDecoderConfig,
    Maps,
    State,
)
from hiergen.fairseq_plugins.architectures.encoder_only import EncoderOnly
from hiergen.fairseq_plugins.architectures.model import ModelConfig, flag, preset


def architecture(name: str, fast: Mapping[str, Any] | None = None) -> Callable[[type], type]:
    """Register a torch module as `--arch name`. Each keyword of its constructor becomes a flag."""

    def register(network: type) -> type:
        decodes = hasattr(network, "decode")
        parameters = inspect.signature(network).parameters.values()
        own = {p.name: p.default for p in parameters if p.default is not p.empty}
        flags = [
            (key, type(value), flag(value, f"{value} by default")) for key, value in own.items()
        ]
        bases = (EncoderDecoderConfig if decodes else ModelConfig,)
        members = {
            "Config": make_dataclass("Config", flags, bases=bases, frozen=True),
            "build": staticmethod(
                lambda c, *words: network(*words, **{k: getattr(c, k) for k in own})
            ),
            "__module__": network.__module__,
        }
        model = type(name, (_Translator if decodes else _Recogniser,), members)
        tasks = TRANSLATION_TASKS if decodes else RECOGNITION_TASKS
        preset(register_model(name)(model), Architecture(name, name, (), tasks, fast or {}))
        return network

    return register


def _encoded(network: Any, tokens: Tensor, pad: int) -> Any:
    padding, order = (tokens == pad).sort(dim=1, stable=True)
    return network.encode(tokens.gather(1, order), padding)


class _Encoder(Encoder):
    network: Any

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> State:
        return _encoded(self.network, src_tokens, self.dictionary.pad())


class _Decoder(Decoder):
    decode: Callable[[Tensor, State], Tensor]

    def advance(
        self, tokens: Tensor, source: State, state: State | None, maps: Maps | None = None
    ) -> tuple[Tensor, State]:
        so_far = torch.cat([state["tokens"], tokens], 1) if state else tokens
        return self.decode(so_far, source)[:, -tokens.size(1) :].clone(), {"tokens": so_far}


class _Translator(EncoderDecoder):
    build: Callable[..., Any]

    def __init__(self, config: Any, task: Any) -> None:
        super().__init__(config, task)
        source, target = task.source_dictionary, task.target_dictionary
        self.join(_Encoder(source), _Decoder(target))
        self.encoder.network = self.build(config, len(source), len(target))
        self.decoder.decode = self.encoder.network.decode

    def attention_maps(self, src_tokens: Tensor, prev_output_tokens: Tensor) -> Maps:
        return []


class _Recogniser(EncoderOnly):
    build: Callable[..., Any]

    def add_layers(self, words: int, outputs: int) -> None:
        self.network, self.output = self.build(self.config, words, outputs), nn.Identity()

    def states(self, tokens: Tensor) -> Tensor:
        return _encoded(self.network, tokens, self.pad)
