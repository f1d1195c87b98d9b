"""Write a small working model for a user to edit."""

import re
import sys
from pathlib import Path

from hiergen import environment, files
from hiergen.errors import InputError

PACKAGE_TEMPLATE = '"""A fairseq plugin folder: each module in models/ is imported."""\n'
MODULE_TEMPLATE = '''\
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
        """Read the source, and return what `decode` needs, as tensors that have the batch first.

        `source` and `padding` are (batch, time), and the padding comes last.
        """
        embedded = self.dropout(self.source_embedding(source))  # (batch, time, width)
        lengths = (~padding).sum(1).cpu()
        packed = pack_padded_sequence(embedded, lengths, batch_first=True, enforce_sorted=False)
        states, last = self.encoder(packed)  # last: (direction, batch, width)
        states, _ = pad_packed_sequence(states, batch_first=True, total_length=source.size(1))
        forwards, backwards = states.chunk(2, dim=2)  # each (batch, time, width)
        return {"states": forwards + backwards, "last": last.sum(0), "padding": padding}

    def decode(self, previous: Tensor, encoded: dict[str, Tensor]) -> Tensor:
        """Return logits (batch, time, target_words) for the word after each of `previous`.

        `previous` is (batch, time). A position must not depend on later ones.
        """
        embedded = self.dropout(self.target_embedding(previous))
        states, _ = self.decoder(embedded, encoded["last"].unsqueeze(0))
        scores = states @ encoded["states"].mT / states.size(2) ** 0.5  # (batch, time, source time)
        weights = scores.masked_fill(encoded["padding"].unsqueeze(1), -torch.inf).softmax(2)
        context = weights @ encoded["states"]  # (batch, time, width)
        return self.output(torch.cat([states, context], dim=2))

    # For `hiergen inspect`: the modules that give each stack's embeddings, and then its layers.
    inspected_layers = {
        "encoder": ["source_embedding", "encoder"],
        "decoder": ["target_embedding", "decoder"],
    }
'''


def new_model(name: str, out: str | Path) -> Path:
    """Write a plugin folder that registers `--arch name`, and return the path of the model's module."""
    environment.require_fairseq()
    module = Path(out, "models", f"{name}.py")
    if not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise InputError(
            f"a model's name is a letter and then letters, digits, _ and -, not {name!r}"
        )
    if module.exists():
        raise InputError("already exists; choose another name or folder", module)
    if _is_built_in_architecture(name):
        raise InputError(f'there is an architecture "{name}" already; choose another name')
    if not _is_importable(Path(out)):
        raise InputError("cannot be imported under its name, as fairseq must; choose another", out)
    package_file = Path(out, "__init__.py")
    if not package_file.exists():
        files.write_text(package_file, PACKAGE_TEMPLATE)
    files.write_text(module, MODULE_TEMPLATE.replace("NAME", name))
    return module


def _is_built_in_architecture(name: str) -> bool:
    """Say whether hiergen or fairseq has an architecture of this name. A user's does not count."""
    from hiergen.fairseq_plugins.architectures.catalog import models

    model_class = models.ARCH_MODEL_REGISTRY.get(name)
    if model_class is None:
        return False
    return model_class.__module__.startswith(("hiergen.", "fairseq."))


def _is_importable(folder: Path) -> bool:
    """Say whether Python can import a package under the folder's name."""
    package = folder.resolve().name
    return "." not in package and package not in sys.stdlib_module_names
