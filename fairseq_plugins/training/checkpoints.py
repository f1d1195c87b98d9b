"""Load a trained model and question it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils, tasks, utils
from fairseq.data import Dictionary
from omegaconf import OmegaConf, open_dict

from hiergen import files
from hiergen.activations import AttentionMap, States
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.catalog import find_architecture
from hiergen.fairseq_plugins.architectures.encoder_only import EncoderOnly
from hiergen.fairseq_plugins.architectures.pretrained import Pretrained
from hiergen.fairseq_plugins.inference.likelihood import log_probabilities
from hiergen.fairseq_plugins.inference.states import layer_states, reads_start
from hiergen.fairseq_plugins.objectives.batches import Pairs, TokenLines
from hiergen.fairseq_plugins.objectives.supervised import Supervised, SupervisedConfig
from hiergen.fairseq_plugins.objectives.trees import TreeTranslation
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.dataset import Manifest
from hiergen.preprocess.escapes import escaped, unescaped
from hiergen.records import Json

EOS = "</s>"


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        state = checkpoint_utils.load_checkpoint_to_cpu(str(path))
    except Exception as error:  # torch raises a different kind for each way of being cut short
        cause = (str(error).splitlines() or [type(error).__name__])[0][:160]
        raise InputError(
            f"is not a whole checkpoint, or holds more than data ({cause})", path
        ) from None
    return state


def progress_of(state: dict[str, Any]) -> Json:
    """How far a checkpoint's training got. `stopped` is None if it has further to go."""
    stopping = state["task_state"]["stopping"]
    return {
        "updates": state["optimizer_history"][-1]["num_updates"],
        "stopped": stopping["reason"],
        "valid_loss": stopping["loss"],
        "valid_accuracy": stopping["accuracy"],
    }


def keep_weights(last: Path, kept: Path) -> Json:
    """Copy a checkpoint without its optimiser's state, which is twice the size of the rest."""
    state = read_checkpoint(last)
    state.pop("last_optimizer_state", None)
    state["cfg"] = OmegaConf.to_container(state["cfg"], enum_to_str=True)
    with files.whole_file(kept) as scratch, scratch.open("wb") as file:
        torch.save(state, file)
    return progress_of(state)


def binaries_of(
    checkpoint: Path, state: dict[str, Any], named: Path | None, data: Path | None
) -> Path:
    """The folder with its dictionaries: the one `named`, or the one that it was trained on.

    Those of other `data` will do only for a checkpoint that can tell whether they are its own.
    """
    config = state["cfg"].task
    if (
        not issubclass(tasks.TASK_REGISTRY.get(config._name, object), Supervised)
        and config._name != "translation"
    ):
        cause = (
            f"is of fairseq's task {config._name}, and hiergen asks only its own and translation"
        )
        raise InputError(cause, checkpoint)
    places = [folder / config.data for folder in (*checkpoint.absolute().parents, Path.cwd())]
    stamped = "stamp" in state["model"] or "dictionaries" in (state.get("task_state") or {})
    places = (
        [named, named / "bin"] if named else places + ([data / "bin"] if data and stamped else [])
    )
    if found := next((place for place in places if any(place.glob("dict.*.txt"))), None):
        return found
    cause = f"finds no dictionaries in {named or config.data}, where it was trained"
    raise InputError(f"{cause}; name the folder of those binaries with --dictionaries", checkpoint)


@dataclass(frozen=True)
class Trained:
    task: Supervised
    model: Any

    @classmethod
    def load(cls, checkpoint: Path, binaries: Path, gpu: bool = False) -> "Trained":
        """`binaries` need hold only the dictionaries, unless whole splits are to be predicted."""
        return cls.of(read_checkpoint(checkpoint), checkpoint, binaries, gpu)

    @classmethod
    def of(
        cls,
        state: dict[str, Any],
        checkpoint: Path,
        binaries: Path,
        gpu: bool = False,
        manifest: Manifest | None = None,
    ) -> "Trained":
        """fairseq's own translation task gives way to ours, with the length cap of the `manifest`."""
        config = state["cfg"]
        with open_dict(config):
            if config.task._name == "translation":
                usual = {f.name: f.default for f in fields(SupervisedConfig)}
                if manifest:
                    usual |= {
                        "output_ratio": manifest.max_len_a,
                        "output_margin": manifest.max_len_b,
                    }
                config.task = usual | dict(config.task) | {"_name": "hg_translation"}
            config.task.data, config.task.eval_bleu = str(binaries).replace("${", "\\${"), False
            if (binaries / "dict.src.txt").exists() and not config.task.source_lang:
                config.task.source_lang, config.task.target_lang = "src", "tgt"
            if manifest and manifest.forced_prefix:
                config.task.forced_prefix = manifest.forced_prefix
        try:
            find_architecture(config.model._name)
            task = tasks.setup_task(config.task)
            task.load_state_dict(state.get("task_state") or {})
            model = task.build_model(config.model)
            model.load_state_dict(state["model"], model_cfg=config.model)
        except InputError as error:
            raise InputError(str(error), checkpoint) from None
        except RuntimeError as error:
            if "size mismatch" not in str(error):
                raise
            cause = f"does not fit the model that its code and the dictionaries in {binaries} make"
            raise InputError(cause, checkpoint) from None
        return cls(task, model.cuda().eval() if gpu else model.eval())

    @cached_property
    def seen_words(self) -> set[str]:
        return _words(self.task.src_dict, least=1)

    @cached_property
    def source_words(self) -> set[str]:
        return _words(self.task.src_dict)

    @cached_property
    def output_words(self) -> set[str]:
        return _words(self.task.tgt_dict)

    @cached_property
    def limits(self) -> list[float]:
        """The most words in a source and in an output; </s> takes a position too."""
        limits = self.model.max_positions()
        return [n - 1 for n in limits] if isinstance(limits, tuple) else [math.inf] * 2

    @property
    def fills_a_shape(self) -> bool:
        return self.task.cfg._name == "hg_tree"

    @property
    def needs_shapes(self) -> bool:
        return isinstance(self.task, TreeTranslation)

    def _pairs(
        self, rows: Sequence[tuple[Tokens, Tokens]], shapes: Sequence[str] = (), whole: bool = False
    ) -> Pairs:
        def side(lines: Sequence[Tokens], words: Dictionary) -> TokenLines:
            return TokenLines.of(
                [[*(words.index(escaped(word)) for word in line), words.eos()] for line in lines]
            )

        source = side([source for source, _ in rows], self.task.src_dict)
        target = side([target for _, target in rows], self.task.tgt_dict)
        if isinstance(self.task, TreeTranslation):
            return self.task.shaped(source, target, [pair.split() for pair in shapes])
        return self.task.pairs(source, target if whole or self.task.cfg.forced_prefix else None)

    def predict(
        self, rows: Sequence[tuple[Tokens, Tokens]], shapes: Sequence[str] = ()
    ) -> list[Tokens]:
        """Of each row's target the model is given only the forced prefix, or the length of its shape."""
        return self.task.predict(self.model, self._pairs(rows, shapes))

    def log_probabilities(
        self,
        rows: Sequence[tuple[Tokens, Tokens]],
        shapes: Sequence[str] = (),
        batch_size: int | None = None,
    ) -> list[float]:
        """Of each row's target, laid out as in training, with any forced prefix."""
        pairs = self._pairs(rows, shapes, whole=True)
        return log_probabilities(self.task, self.model, pairs, batch_size)

    @torch.no_grad()
    def attention(self, source: Tokens, prefix: Tokens) -> list[AttentionMap]:
        if not hasattr(self.model, "attention_maps"):
            return []
        tokens = self._pairs([(source, prefix)]).collater([0])["net_input"]["src_tokens"]
        written: Tokens
        if isinstance(self.model, EncoderOnly):
            maps, read, written = self.model.attention_maps(tokens), source, ()
        else:
            read = ("<s>", *source) if reads_start(self.model) else (*source, EOS)
            written = (*prefix, *self.predict([(source, prefix)])[0], EOS)
            words = self.task.tgt_dict
            previous = torch.tensor(
                [[words.eos(), *(words.index(escaped(w)) for w in written[:-1])]]
            )
            maps = self.model.attention_maps(tokens, previous)
        found: list[AttentionMap] = []
        for kind, weights in maps:
            # A decoder's row is labelled with the word that it predicts, a column with its input.
            queries = read if kind == "source" else written
            swapped = getattr(self.model.config, "marker_first", False)
            fed = (*written[:1], "<s>", *written[1:-1]) if swapped else (EOS, *written[:-1])
            queries = ("<s>", *written[1:]) if swapped and kind != "source" else queries
            keys = (*read, *fed)[-weights.size(3) :] if kind == "self" else read
            layer = 1 + sum(earlier.kind == kind for earlier in found)
            found.append(AttentionMap(kind, layer, queries, keys, weights[0].numpy()))
        return found

    def states(self, row: tuple[Tokens, Tokens], shapes: Sequence[str] = ()) -> States:
        if isinstance(self.model, Pretrained):
            from hiergen.huggingface.activations import word_states

            return word_states(self.model.network, self.model.subwords.tokenizer, " ".join(row[0]))
        device, net_input = (
            next(self.model.parameters()).device,
            self._pairs([row], shapes).collater([0])["net_input"],
        )
        net_input = utils.apply_to_sample(lambda tensor: tensor.to(device), net_input)
        layers = layer_states(self.model, net_input, len(row[0]))
        return States(row[0], [states.float().cpu().numpy() for states in layers])


def _words(dictionary: Dictionary, least: int = 0) -> set[str]:
    counted = list(zip(dictionary.symbols, dictionary.count, strict=True))[dictionary.nspecial :]
    return {unescaped(word) for word, count in counted if count >= least}
