"""Copy one model's weights into another of its shape, word by word where a weight has one row a word."""

import copy
from argparse import ArgumentParser
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from fairseq import models
from torch import Tensor

from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_only import EncoderTransformer
from hiergen.fairseq_plugins.architectures.model import Model
from hiergen.fairseq_plugins.architectures.transformer import SEQ2SEQ, Transformer
from hiergen.fairseq_plugins.objectives.flags import log
from hiergen.options.fields import flag_of

# These settings may differ, since each weight keeps its meaning. So may every kind of dropout.
MAY_DIFFER = {
    "mixed_bf16",
    "plain",
    "memory_bias",
    "pooling",
    "start_token",
    "teacher_forcing",
    "forced_prefix",
    "marker_first",
    "max_source_positions",
    "max_target_positions",
}
MAY_DIFFER_IF_WEIGHTS_FIT = {"objective", "ffn_width"}
MAX_DIFFERENCES_SHOWN = 4
# To find which vocabulary indexes an axis, each is grown by a different number of words.
SOURCE_GROWTH = 1
TARGET_GROWTH = 2
OUTPUT_GROWTH = 3  # an encoder-only model's logits


@dataclass(frozen=True)
class Weight:
    """One of a model's weights, with the words that index any of its axes."""

    tensor: Tensor
    words_by_axis: dict[int, list[str]]

    @property
    def shape(self) -> str:
        """Its shape in a form that ignores the size of the vocabulary, such as "words × 128"."""
        sizes = [str(size) for size in self.tensor.shape]
        for axis in self.words_by_axis:
            sizes[axis] = "words"
        return " × ".join(sizes)

    def copy_from(self, old: "Weight") -> None:
        """Take the old weight's values, for each word that both have."""
        if not self.words_by_axis:
            self.tensor.copy_(old.tensor)
            return
        old_indices = [list(range(size)) for size in old.tensor.shape]
        new_indices = [list(range(size)) for size in self.tensor.shape]
        for axis, words in self.words_by_axis.items():
            old_index = {word: index for index, word in enumerate(old.words_by_axis[axis])}
            new_indices[axis] = [index for index, word in enumerate(words) if word in old_index]
            old_indices[axis] = [old_index[word] for word in words if word in old_index]
        self.tensor[np.ix_(*new_indices)] = old.tensor[np.ix_(*old_indices)].to(self.tensor.dtype)


@dataclass(frozen=True)
class Built:
    """A model, with the fairseq task and the configuration that it was built from."""

    task: Any
    model: Any
    config: Any  # as fairseq has it

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each of the model's flags."""
        if isinstance(self.model, Model):
            return asdict(self.model.config)
        parser = ArgumentParser(add_help=False)
        type(self.model).add_args(parser)
        return {action.dest: getattr(self.config, action.dest, None) for action in parser._actions}

    def weights(self, submodule: str) -> dict[str, Weight]:
        """Return the weights of a submodule, by name. The empty name stands for the whole model.

        The axes that words index are those that grow when the model is built again with more words,
        so no model need declare them.
        """
        larger_model = models.build_model(self.config, self._task_with_more_words())
        larger_tensors = larger_model.get_submodule(submodule).state_dict()
        weights = {}
        for name, tensor in self.model.get_submodule(submodule).state_dict().items():
            if name != "stamp":  # the hash of the dictionaries stays the new model's
                words_by_axis = self._words_by_axis(name, tensor, larger_tensors[name])
                weights[name] = Weight(tensor, words_by_axis)
        return weights

    def _task_with_more_words(self) -> Any:
        task = copy.copy(self.task)
        task.src_dict = copy.deepcopy(task.src_dict)
        task.tgt_dict = copy.deepcopy(task.tgt_dict)
        is_joined = task.src_dict.symbols == task.tgt_dict.symbols
        target_growth = SOURCE_GROWTH if is_joined else TARGET_GROWTH  # they must then stay equal
        for number in range(SOURCE_GROWTH):
            task.src_dict.add_symbol(f" {number}")  # no real word has a space in it
        for number in range(target_growth):
            task.tgt_dict.add_symbol(f" {number}")
        task.outputs = getattr(task, "outputs", 0) + OUTPUT_GROWTH
        return task

    def _words_by_axis(self, name: str, tensor: Tensor, larger: Tensor) -> dict[int, list[str]]:
        """Return the words that index each axis along which `larger` has outgrown `tensor`."""
        words_by_growth = {
            SOURCE_GROWTH: self.task.src_dict.symbols,
            TARGET_GROWTH: self.task.tgt_dict.symbols,
            OUTPUT_GROWTH: getattr(self.task, "symbols", ["member"]),  # a classifier has one logit
        }
        words_by_axis = {}
        for axis, size in enumerate(tensor.shape):
            growth = larger.size(axis) - size
            if growth == 0:
                continue
            words = words_by_growth.get(growth, [])
            if len(words) != size:
                raise InputError(f"has a weight, {name}, that is not one row for each word")
            words_by_axis[axis] = words
        return words_by_axis


@torch.no_grad()
def transfer(old: Built, new: Built) -> None:
    """Copy the old model's weights into the new one, or refuse if their shapes differ.

    Words that the old model lacks keep the weights with which the new one was built.
    """
    old_submodule, new_submodule = _matching_submodules(old, new)
    old_weights = old.weights(old_submodule)
    new_weights = new.weights(new_submodule)
    shape_differences = _shape_differences(old_weights, new_weights)
    # A flag that differs is the clearer explanation, so weights are named only if there is none.
    differences = _setting_differences(old, new, weights_fit=not shape_differences)
    if not differences:
        differences = shape_differences
    if differences:
        shown = "; ".join(differences[:MAX_DIFFERENCES_SHOWN])
        raise InputError(f"is a model of another shape: {shown}")
    for name, weight in new_weights.items():
        weight.copy_from(old_weights[name])
    if new_submodule and new.model.config.objective == SEQ2SEQ:
        log.warning("--init-from names an encoder, so the decoder starts fresh")


def _matching_submodules(old: Built, new: Built) -> tuple[str, str]:
    """Return the names of the submodules to copy from and to: both empty for the whole models.

    An encoder-only Transformer may also give its layers to a Transformer that writes outputs.
    """
    if type(old.model) is type(new.model):
        return "", ""
    if isinstance(old.model, EncoderTransformer) and isinstance(new.model, Transformer):
        return "stack", "encoder.stack"
    raise InputError(f"is a model of another shape: {old.config._name}, not {new.config._name}")


def _shape_differences(old: dict[str, Weight], new: dict[str, Weight]) -> list[str]:
    """Describe each weight that one model lacks, or that has another shape in each."""
    differences = []
    for name in old | new:
        old_shape = old[name].shape if name in old else "absent"
        new_shape = new[name].shape if name in new else "absent"
        if old_shape != new_shape:
            differences.append(f"{name} is {old_shape}, not {new_shape}")
    return differences


def _setting_differences(old: Built, new: Built, weights_fit: bool) -> list[str]:
    """Describe each flag that the models must agree on and do not."""
    may_differ = MAY_DIFFER | MAY_DIFFER_IF_WEIGHTS_FIT if weights_fit else MAY_DIFFER
    old_settings = old.settings
    differences = []
    for name, value in new.settings.items():
        if name in may_differ or "dropout" in name or name not in old_settings:
            continue
        if old_settings[name] != value:
            differences.append(f"{flag_of(name)} {old_settings[name]}, not {value}")
    return differences
