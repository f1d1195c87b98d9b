"""Write a small working model for a user to edit."""

import re
import sys
from pathlib import Path

from hiergen import environment, files
from hiergen.errors import InputError

MODULE = '''\
"""A GRU that reads the source in both directions, and a GRU decoder that attends to it."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from hiergen.fairseq_plugins import architecture


@architecture("NAME", fast={"lr": 0.003})  # `fast` has what this model changes in that recipe
class Network(nn.Module):
    # Each keyword becomes a flag, of fairseq-train too: --width 64.
    def __init__(
        self, source_words: int, target_words: int, width: int = 128, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.source_embedding = nn.Embedding(source_words, width)
        self.target_embedding = nn.Embedding(target_words, width)
        self.encoder = nn.GRU(width, width, batch_first=True, bidirectional=True)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Sequential(
            nn.Linear(2 * width, width), nn.Tanh(), nn.Linear(width, target_words)
        )

    def encode(self, source: Tensor, padding: Tensor) -> dict[str, Tensor]:
        """Both are (batch, time), with padding last. Return tensors that have the batch first."""
        embedded, lengths = self.dropout(self.source_embedding(source)), (~padding).sum(1).cpu()
        packed = pack_padded_sequence(embedded, lengths, batch_first=True, enforce_sorted=False)
        states, last = self.encoder(packed)
        states, _ = pad_packed_sequence(states, batch_first=True, total_length=source.size(1))
        forwards, backwards = states.chunk(2, dim=2)
        return {"states": forwards + backwards, "last": last.sum(0), "padding": padding}

    def decode(self, previous: Tensor, encoded: dict[str, Tensor]) -> Tensor:
        """Logits (batch, time, target_words) for the word after each of `previous` (batch, time).

        A position must not depend on later ones.
        """
        embedded = self.dropout(self.target_embedding(previous))
        states, _ = self.decoder(embedded, encoded["last"].unsqueeze(0))
        scores = states @ encoded["states"].mT / states.size(2) ** 0.5
        weights = scores.masked_fill(encoded["padding"].unsqueeze(1), -torch.inf).softmax(2)
        return self.output(torch.cat([states, weights @ encoded["states"]], dim=2))
'''


def new_model(name: str, out: str | Path) -> Path:
    """Write a plugin folder that registers `--arch name`, and return the path of the model's module."""
    environment.require_fairseq()
    from hiergen.fairseq_plugins.architectures.catalog import models

    module, package = Path(out, "models", f"{name}.py"), Path(out).resolve().name
    if not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise InputError(
            f"a model's name is a letter and then letters, digits, _ and -, not {name!r}"
        )
    if module.exists():
        raise InputError("already exists; choose another name or folder", module)
    if (taken := models.ARCH_MODEL_REGISTRY.get(name)) and taken.__module__.startswith(
        ("hiergen.", "fairseq.")
    ):
        raise InputError(f'there is an architecture "{name}" already; choose another name')
    if "." in package or package in sys.stdlib_module_names:
        raise InputError("cannot be imported under its name, as fairseq must; choose another", out)
    if not (marker := Path(out, "__init__.py")).exists():
        files.write_text(
            marker, '"""A fairseq plugin folder: each module in models/ is imported."""\n'
        )
    files.write_text(module, MODULE.replace("NAME", name))
    return module
