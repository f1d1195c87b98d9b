"""How our fairseq tasks get a model's outputs, for hiergen and for fairseq-generate."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq import utils
from torch import Tensor

from hiergen.errors import InputError
from hiergen.fairseq_plugins.inference.generator import UnscoredGenerator
from hiergen.fairseq_plugins.objectives import flags
from hiergen.fairseq_plugins.objectives.batches import Pairs, Sample
from hiergen.fairseq_plugins.objectives.config import SupervisedConfig
from hiergen.fairseq_plugins.objectives.reading import ReadingTask
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.escapes import unescaped
from hiergen.preprocess.manifest import Manifest

# The most tokens in a batch outside training. With more, the states fall out of a CPU's cache.
CPU_BATCH_TOKENS = 3_000
GPU_BATCH_TOKENS = 24_000


def inference_batches(
    model: Any, pairs: Pairs, rows: np.ndarray, batch_size: int | None = None
) -> Iterator[Sample]:
    """Yield these rows in batches of like length, on the model's device.

    Without a `batch_size`, each batch has as many tokens as suit that device.
    """
    device = next(model.parameters()).device
    max_tokens = None
    if not batch_size:
        max_tokens = CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS
    for batch in pairs.batches(pairs.sort_by_length(rows), batch_size, max_tokens):
        yield utils.apply_to_sample(lambda tensor: tensor.to(device), pairs.collater(batch))


class PredictingTask(ReadingTask):
    """A task that also gives a model's output for each row. A subclass writes `predict_batch`."""

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        """Return each row's output as users see it: with no escapes, and no </s>."""
        raise NotImplementedError

    def words(self, indices: Sequence[int]) -> Tokens:
        """Return the words at these indices of the target dictionary, as users see them."""
        return tuple([unescaped(self.tgt_dict[index]) for index in indices])

    @torch.no_grad()
    def predict(self, model: Any, pairs: Pairs, rows: int | None = None) -> list[Tokens]:
        """Return the outputs for the first `rows` pairs, in their order, without a forced prefix."""
        model.eval()
        row_numbers = np.arange(len(pairs))[:rows]
        prefix_length = self.cfg.forced_prefix
        predictions: list[Tokens] = [()] * len(row_numbers)
        for sample in inference_batches(model, pairs, row_numbers):
            outputs = self.predict_batch(model, sample)
            for row, output in zip(sample["id"].tolist(), outputs, strict=True):
                predictions[row] = output[prefix_length:]
        return predictions

    def predict_split(self, model: Any, split: str, rows: int | None = None) -> list[Tokens]:
        """Return the outputs for the first `rows` rows of a split, or for all of them."""
        if split not in self.datasets:
            self.load_dataset(split)
        return self.predict(model, self.datasets[split], rows)

    def output_ratio_of_data(self) -> int:
        """Return --output-ratio, or if that is at its default, the ratio that the dataset needs."""
        manifest = Manifest.of_binaries(Path(self.cfg.data))
        if manifest and self.cfg.output_ratio == SupervisedConfig.output_ratio:
            return manifest.max_len_a
        return self.cfg.output_ratio

    def build_generator(self, models: list[Any], args: Any, **_: Any) -> Any:
        """Return a generator that gives fairseq our predictions. It takes no settings of search."""
        if len(models) > 1:
            raise InputError("this task decodes with one checkpoint, not an ensemble")
        changed = flags.changed_search_settings(args) - {"beam"}
        flags.refuse(
            changed - flags.LENGTH_CAPS, "this task gives one output, unscored, without search"
        )
        flags.warn_of_no_effect(changed, "this task sets the length of its outputs")
        self.cfg.output_ratio = self.output_ratio_of_data()

        def predict(sample: Sample, prefix: Tensor | None) -> list[Tokens]:
            return self.predict_batch(models[0], sample)

        return UnscoredGenerator(self.tgt_dict, predict)
