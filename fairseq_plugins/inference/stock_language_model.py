"""A model of fairseq's own `--task language_modeling`, posing as an encoder-decoder with no source."""

import copy
from pathlib import Path
from typing import Any

import torch
from fairseq import tasks
from omegaconf import open_dict
from torch import Tensor, nn

from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.config import SupervisedConfig
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.objectives.translation import FastTranslation
from hiergen.fairseq_plugins.training.checkpoints import Checkpoint


class StockLanguageModel(nn.Module):
    """Reads `</s> sentence`, as fairseq trains it, which is just what a decoder is fed."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    @property
    def decoder(self) -> Any:
        """The network's decoder, which is all of it."""
        return self.network.decoder

    def forward(self, prev_output_tokens: Tensor, **_source: Any) -> Any:
        """Return the network's output after each token."""
        return self.network(prev_output_tokens)

    def get_normalized_probs(self, output: Any, log_probs: bool) -> Tensor:
        """Return the distribution after each token (batch, time, vocabulary)."""
        return self.network.get_normalized_probs(output, log_probs)

    def get_targets(self, sample: dict[str, Any], output: Any) -> Tensor:
        """Return the tokens to predict."""
        return sample["target"]

    def max_positions(self) -> tuple[int, int]:
        """Return the most tokens in a source, which it ignores, and in a sentence."""
        limit = self.network.max_positions()
        return limit, limit

    @torch.no_grad()
    def states(self, indices: list[int]) -> list[Any]:
        """Return the embeddings of a sentence's words, and then each layer's states (word, width)."""
        device = next(self.parameters()).device
        tokens = torch.tensor([[self.decoder.dictionary.eos(), *indices]], device=device)
        _, extra = self.network(tokens)
        if not (isinstance(extra, dict) and "inner_states" in extra):
            raise InputError("of fairseq's own language models, only its Transformers give states")
        # Each is (time, batch, width).
        return [states[1:, 0].float().cpu().numpy() for states in extra["inner_states"]]


def stock_language_model(
    checkpoint: Checkpoint, dictionaries: Path
) -> tuple[Supervised, StockLanguageModel]:
    """Build the checkpoint's model, and one of our tasks to make its batches."""
    config = copy.deepcopy(checkpoint.config.task)
    if config.add_bos_token or config.self_target or config.past_target:
        raise InputError(
            "was trained with --add-bos-token, --self-target or --past-target, "
            "and hiergen asks a language model only for the words that follow </s>"
        )
    with open_dict(config):
        config.data = str(dictionaries).replace("${", "\\${")  # OmegaConf would interpolate that
    own_task = tasks.setup_task(config)
    network = own_task.build_model(checkpoint.config.model)
    network.load_state_dict(copy.copy(checkpoint.state["model"]), model_cfg=checkpoint.config.model)
    settings = SupervisedConfig(
        _name="hg_translation", dataset_impl=None, required_seq_len_multiple=1
    )
    task = FastTranslation(settings, own_task.dictionary, own_task.dictionary)
    return task, StockLanguageModel(network).eval()
