"""Copy one model's weights into another of its shape, word by word where a weight has one row a word."""

import copy
from argparse import ArgumentParser
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from fairseq import models
from torch import nn

from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_only import EncoderTransformer
from hiergen.fairseq_plugins.architectures.model import Model
from hiergen.fairseq_plugins.architectures.transformer import SEQ2SEQ, Transformer
from hiergen.fairseq_plugins.objectives.flags import log
from hiergen.options.fields import flag_of

# These leave each weight its meaning, and so does every kind of dropout.
FREE = {"mixed_bf16", "plain", "memory_bias", "pooling", "start_token"}
FREE |= {"teacher_forcing", "forced_prefix", "marker_first"}
FREE |= {"max_source_positions", "max_target_positions"}
FREE_IF_WEIGHTS_FIT = {"objective", "ffn_width"}
Axes = dict[str, dict[int, list[str]]]  # of each weight: the dimensions that words index


@dataclass(frozen=True)
class Built:
    task: Any
    model: Any
    config: Any  # as fairseq has it

    @property
    def settings(self) -> dict[str, Any]:
        if isinstance(self.model, Model):
            return asdict(self.model.config)
        type(self.model).add_args(parser := ArgumentParser(add_help=False))
        return {action.dest: getattr(self.config, action.dest, None) for action in parser._actions}

    def word_axes(self, part: str) -> Axes:
        """Found by building the model again with more words, so no model need declare them."""
        task, grown = self.task, copy.copy(self.task)
        source, target = task.src_dict.symbols, task.tgt_dict.symbols
        # A joined dictionary must stay one.
        words = {1: source, 2: target, 3: getattr(task, "symbols", ["member"])}
        grown.src_dict, grown.tgt_dict = copy.deepcopy(task.src_dict), copy.deepcopy(task.tgt_dict)
        grown.src_dict.add_symbol(" 0")
        for extra in range(1 if source == target else 2):
            grown.tgt_dict.add_symbol(f" {extra}")
        grown.outputs = getattr(task, "outputs", 0) + 3
        larger = models.build_model(self.config, grown).get_submodule(part).state_dict()
        axes: Axes = {}
        for name, weight in self.model.get_submodule(part).state_dict().items():
            for axis, (size, more) in enumerate(zip(weight.shape, larger[name].shape, strict=True)):
                if more != size:
                    if size != len(indexing := words.get(more - size, [])):
                        raise InputError(f"has a weight, {name}, that is not one row for each word")
                    axes.setdefault(name, {})[axis] = indexing
        return axes


def _parts(old: Built, new: Built) -> tuple[str, str]:
    """The submodules that answer to each other. A formal language's layers may begin a Transformer."""
    if type(old.model) is type(new.model):
        return "", ""
    if isinstance(old.model, EncoderTransformer) and isinstance(new.model, Transformer):
        return "stack", "encoder.stack"
    raise InputError(f"is a model of another shape: {old.config._name}, not {new.config._name}")


@torch.no_grad()
def transfer(old: Built, new: Built) -> None:
    """Words that the old model lacks keep the weights with which the new one was built."""
    old_part, new_part = _parts(old, new)
    given, wanted = (
        {k: w for k, w in built.model.get_submodule(part).state_dict().items() if k != "stamp"}
        for built, part in ((old, old_part), (new, new_part))
    )
    old_axes, new_axes = old.word_axes(old_part), new.word_axes(new_part)

    def shape(weights: dict[str, nn.Parameter], axes: Axes, name: str) -> str:
        if name not in weights:
            return "absent"
        sizes = enumerate(weights[name].shape)
        return " × ".join("words" if axis in axes.get(name, ()) else str(n) for axis, n in sizes)

    shapes = {k: (shape(given, old_axes, k), shape(wanted, new_axes, k)) for k in given | wanted}
    _refuse_misfit(old, new, {name: pair for name, pair in shapes.items() if pair[0] != pair[1]})
    for name, weight in wanted.items():
        if name not in new_axes:
            weight.copy_(given[name])
            continue
        theirs, ours = ([list(range(n)) for n in w.shape] for w in (given[name], weight))
        for axis, words in new_axes[name].items():
            place = {word: at for at, word in enumerate(old_axes[name][axis])}
            ours[axis] = [at for at, word in enumerate(words) if word in place]
            theirs[axis] = [place[word] for word in words if word in place]
        weight[np.ix_(*ours)] = given[name][np.ix_(*theirs)].to(weight.dtype)
    if new_part and new.model.config.objective == SEQ2SEQ:
        log.warning("--init-from names an encoder, so the decoder starts fresh")


def _refuse_misfit(old: Built, new: Built, misfits: dict[str, tuple[str, str]]) -> None:
    free, theirs = FREE if misfits else FREE | FREE_IF_WEIGHTS_FIT, old.settings
    found = [
        f"{flag_of(name)} {theirs[name]}, not {value}"
        for name, value in new.settings.items()
        if theirs.get(name, value) != value and name not in free and "dropout" not in name
    ]
    found = found or [f"{name} is {was}, not {now}" for name, (was, now) in misfits.items()]
    if found:
        raise InputError(f"is a model of another shape: {'; '.join(found[:4])}")
