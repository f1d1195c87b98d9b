"""A trained fairseq model with its task, asked in tokens that are laid out as in training."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq import tasks, utils
from fairseq.data import Dictionary
from omegaconf import open_dict

from hiergen.activations import AttentionMap, States
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.catalog import find_architecture
from hiergen.fairseq_plugins.architectures.encoder_only import EncoderOnly
from hiergen.fairseq_plugins.architectures.pretrained import Pretrained
from hiergen.fairseq_plugins.inference.likelihood import log_probabilities, token_log_probabilities
from hiergen.fairseq_plugins.inference.states import layer_states, reads_start
from hiergen.fairseq_plugins.inference.stock_language_model import (
    StockLanguageModel,
    stock_language_model,
)
from hiergen.fairseq_plugins.objectives.batches import Pairs, TokenLines
from hiergen.fairseq_plugins.objectives.config import SupervisedConfig
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.objectives.trees import TreeTranslation
from hiergen.fairseq_plugins.training.checkpoints import LANGUAGE_MODELING, Checkpoint
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.escapes import escaped, unescaped
from hiergen.preprocess.manifest import Manifest

BOS = "<s>"
EOS = "</s>"
Pair = tuple[Tokens, Tokens]  # a source and a target, with the marker in its place


@dataclass(frozen=True)
class Trained:
    """A model in evaluation mode, and the fairseq task that makes its batches.

    Where a method takes `shapes`, they are the rows' trees, which only the tree models need.
    """

    task: Supervised
    model: Any

    @classmethod
    def of(
        cls, checkpoint: Checkpoint, dictionaries: Path, manifest: Manifest | None = None
    ) -> "Trained":
        """Build a checkpoint's model on the CPU. `manifest` describes the data of its training."""
        config = checkpoint.config
        try:
            if config.task._name == LANGUAGE_MODELING:
                return cls(*stock_language_model(checkpoint, dictionaries))
            find_architecture(config.model._name)
            task = tasks.setup_task(_task_config(config.task, dictionaries, manifest))
            task.load_state_dict(checkpoint.task_state)
            model = task.build_model(config.model)
            # fairseq renames and drops entries of the weights that it is given.
            model.load_state_dict(copy.copy(checkpoint.state["model"]), model_cfg=config.model)
        except InputError as error:
            raise InputError(str(error), checkpoint.file) from None
        except RuntimeError as error:
            if "size mismatch" not in str(error):
                raise
            cause = (
                f"does not fit the model that its code and the dictionaries in {dictionaries} make"
            )
            raise InputError(cause, checkpoint.file) from None
        return cls(task, model.eval())

    @cached_property
    def seen_words(self) -> set[str]:
        """The words of the source dictionary that occur in train."""
        return _words(self.task.src_dict, least_count=1)

    @cached_property
    def source_words(self) -> set[str]:
        """The words that the model has an embedding for."""
        return _words(self.task.src_dict)

    @cached_property
    def output_words(self) -> set[str]:
        """The words that the model can write."""
        return _words(self.task.tgt_dict)

    @cached_property
    def length_limits(self) -> tuple[float, float]:
        """The most words in a source and in an output."""
        positions = self.model.max_positions()
        if not isinstance(positions, tuple):
            return math.inf, math.inf
        return positions[0] - 1, positions[1] - 1  # </s> takes a position too

    @property
    def is_language_model(self) -> bool:
        """Whether the model gives a probability to a sentence with nothing before it."""
        config = getattr(self.model, "config", None)
        if getattr(config, "objective", None) == "lm":
            return True
        return getattr(self.model, "is_language_model", False)

    @property
    def reads_no_source(self) -> bool:
        """Whether it is one of fairseq's own language models, which have no encoder."""
        return isinstance(self.model, StockLanguageModel)

    @property
    def needs_shapes(self) -> bool:
        """Whether the model is given trees."""
        return isinstance(self.task, TreeTranslation)

    @property
    def fills_a_shape(self) -> bool:
        """Whether the model is given the shape of its output, and so cannot choose its length."""
        return self.task.cfg._name == "hg_tree"

    def predict(self, pairs: Sequence[Pair], shapes: Sequence[str] = ()) -> list[Tokens]:
        """Decode greedily. Of each target, the model is given only the marker, if that is there."""
        has_prefix = bool(self.task.cfg.forced_prefix)
        return self.task.predict(self.model, self._encoded(pairs, shapes, has_prefix))

    def log_probabilities(
        self, pairs: Sequence[Pair], shapes: Sequence[str] = (), batch_size: int | None = None
    ) -> list[float]:
        """Return the log probability of each target given its source."""
        encoded = self._encoded(pairs, shapes, with_targets=True)
        return log_probabilities(self.task, self.model, encoded, batch_size)

    def token_log_probabilities(
        self, pairs: Sequence[Pair], batch_size: int | None = None
    ) -> list[list[float]]:
        """Return the log probability of each word of each target, and then of its </s>."""
        encoded = self._encoded(pairs, (), with_targets=True)
        return token_log_probabilities(self.task, self.model, encoded, batch_size)

    def states(self, pair: Pair, shapes: Sequence[str] = ()) -> States:
        """Return each layer's vector for each word of the source."""
        source, _ = pair
        if isinstance(self.model, StockLanguageModel):
            return States(source, self.model.states(_indices(source, self.task.tgt_dict)))
        if isinstance(self.model, Pretrained):
            from hiergen.huggingface.activations import word_states

            return word_states(self.model.network, self.model.subwords.tokenizer, " ".join(source))
        layers = layer_states(self.model, self._net_input(pair, shapes), len(source))
        return States(source, [states.float().cpu().numpy() for states in layers])

    @torch.no_grad()
    def attention(self, pair: Pair) -> list[AttentionMap]:
        """Return each layer's attention while the model reads the source and writes its output."""
        if self.needs_shapes or not hasattr(self.model, "attention_maps"):
            return []
        source, prefix = pair
        tokens = self._net_input(pair)["src_tokens"]
        if isinstance(self.model, EncoderOnly):
            return self._labelled(self.model.attention_maps(tokens), source, ())
        read = (BOS, *source) if reads_start(self.model) else (*source, EOS)
        output = (*prefix, *self.predict([pair])[0])
        dictionary = self.task.tgt_dict
        previous = tokens.new_tensor([[dictionary.eos(), *_indices(output, dictionary)]])
        return self._labelled(self.model.attention_maps(tokens, previous), read, (*output, EOS))

    def _labelled(
        self, maps: Sequence[tuple[str, torch.Tensor]], read: Tokens, written: Tokens
    ) -> list[AttentionMap]:
        """Label a decoder's rows with the words that they predict, and its columns with their inputs."""
        if getattr(self.model.config, "marker_first", False):
            fed = (*written[:1], BOS, *written[1:-1])
            predicted = (BOS, *written[1:])
        else:
            fed = (EOS, *written[:-1])
            predicted = written
        layers: Counter[str] = Counter()
        labelled = []
        for kind, weights in maps:  # weights: (1, head, query, key)
            layers[kind] += 1
            queries = read if kind == "source" else predicted
            # A language model's self-attention reaches back over the source as well.
            keys = (*read, *fed)[-weights.size(3) :] if kind == "self" else read
            heads = weights[0].cpu().numpy()
            labelled.append(AttentionMap(kind, layers[kind], queries, keys, heads))
        return labelled

    def _encoded(self, pairs: Sequence[Pair], shapes: Sequence[str], with_targets: bool) -> Pairs:
        sources = _token_lines([source for source, _ in pairs], self.task.src_dict)
        targets = _token_lines([target for _, target in pairs], self.task.tgt_dict)
        if isinstance(self.task, TreeTranslation):
            return self.task.shaped(sources, targets, [line.split() for line in shapes])
        return self.task.pairs(sources, targets if with_targets else None)

    def _net_input(self, pair: Pair, shapes: Sequence[str] = ()) -> dict[str, Any]:
        """Make a batch of one row, on the model's device."""
        device = next(self.model.parameters()).device
        batch = self._encoded([pair], shapes, bool(self.task.cfg.forced_prefix)).collater([0])
        return utils.apply_to_sample(lambda tensor: tensor.to(device), batch["net_input"])


def _task_config(stored: Any, dictionaries: Path, manifest: Manifest | None) -> Any:
    """Adapt the stored settings of a fairseq task for asking its model.

    fairseq's own translation task gives way to ours, with the cap on length that the dataset has.
    """
    config = copy.deepcopy(stored)
    with open_dict(config):
        if config._name == "translation":
            for setting in fields(SupervisedConfig):
                if setting.name not in config:
                    config[setting.name] = setting.default
            config._name = "hg_translation"
            if manifest:
                config.output_ratio = manifest.max_len_a
                config.output_margin = manifest.max_len_b
        config.data = str(dictionaries).replace("${", "\\${")  # OmegaConf would interpolate that
        config.eval_bleu = False
        if (dictionaries / "dict.src.txt").exists() and not config.source_lang:
            config.source_lang, config.target_lang = "src", "tgt"
        if manifest and manifest.forced_prefix:
            config.forced_prefix = manifest.forced_prefix
    return config


def _indices(words: Tokens, dictionary: Dictionary) -> list[int]:
    return [dictionary.index(escaped(word)) for word in words]


def _token_lines(lines: Sequence[Tokens], dictionary: Dictionary) -> TokenLines:
    return TokenLines.of([[*_indices(line, dictionary), dictionary.eos()] for line in lines])


def _words(dictionary: Dictionary, least_count: int = 0) -> set[str]:
    """Return a dictionary's words, without fairseq's own symbols."""
    counted = list(zip(dictionary.symbols, dictionary.count, strict=True))[dictionary.nspecial :]
    return {unescaped(word) for word, count in counted if count >= least_count}
