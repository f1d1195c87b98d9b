"""How our fairseq tasks read a dataset's binaries, and deal its rows into batches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairseq.data import Dictionary
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives import flags
from hiergen.fairseq_plugins.objectives.batches import Epochs, Pairs, TokenLines
from hiergen.fairseq_plugins.objectives.config import SupervisedConfig
from hiergen.fairseq_plugins.objectives.dose import dose_rows

# Those settings of fairseq's `get_batch_iterator` that ours acts on.
ITERATOR_SETTINGS = ("seed", "num_shards", "shard_id", "epoch", "skip_remainder_batch")


class ReadingTask(TranslationTask):
    """A fairseq task that reads pairs of a source and a target, and makes its own batches."""

    cfg: SupervisedConfig
    has_stock_model = False  # True once it has built a plain fairseq model, and not one of ours

    def __init__(self, cfg: SupervisedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        self.pad = tgt_dict.pad()
        self.dosed_epochs: Epochs | None = None  # training's iterator, if train has a dose

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **_: Any) -> None:
        """Read a split's binaries into `self.datasets`."""
        second_shard = Path(self._binary_prefix(f"{split}1", self.cfg.source_lang) + ".idx")
        if combine and second_shard.exists():
            raise InputError(
                f"is a further shard of {split}, and this task reads only one", second_shard
            )
        source, target = self.read_split(split)
        flags.refuse_long_rows(self.cfg, "source", source, split)
        flags.refuse_long_rows(self.cfg, "target", target, split)
        self.datasets[split] = self.pairs(source, target, split)

    def _binary_prefix(self, split: str, language: str) -> str:
        return f"{self.cfg.data}/{split}.{self.cfg.source_lang}-{self.cfg.target_lang}.{language}"

    def read_split(self, split: str) -> tuple[TokenLines, TokenLines]:
        """Return a split's sources and targets, as the binaries have them."""
        source = TokenLines.load(self._binary_prefix(split, self.cfg.source_lang))
        target = TokenLines.load(self._binary_prefix(split, self.cfg.target_lang))
        return source, target

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        """Return the dataset of these rows. `split` is their split's name, if they are one."""
        pairs = Pairs(source, target, self.pad, self.tgt_dict.eos(), self.cfg.left_pad_source)
        pairs.longest_first = self.has_stock_model
        return pairs

    def build_dataset_for_inference(
        self, src_tokens: Sequence[Tensor], src_lengths: Any, constraints: Tensor | None = None
    ) -> Pairs:
        """Return the dataset of the sources that fairseq-interactive has read."""
        source = TokenLines.of([tokens.tolist() for tokens in src_tokens])
        flags.refuse_long_rows(self.cfg, "source", source, "the input")
        pairs = self.pairs(source, None)
        pairs.constraints = constraints
        return pairs

    def has_sharded_data(self, split: str) -> bool:
        """Tell fairseq that a split need not be read again at each epoch."""
        return False

    def get_batch_iterator(
        self,
        dataset: Pairs,
        max_tokens: int | None = None,
        max_sentences: int | None = None,
        **settings: Any,
    ) -> Epochs:
        """Return the iterator over a dataset's epochs. No row is ever skipped for its length."""
        # Under --valid-subset train, training and validation each need an iterator of their own.
        is_for_training = "grouped_shuffling" in settings  # only training passes this setting
        key = (dataset, is_for_training)
        if key not in self.dataset_to_epoch_iter:
            flags.warn_of_idle_batch_flags(settings)
            honoured = {name: settings[name] for name in ITERATOR_SETTINGS if name in settings}
            epochs = Epochs(
                dataset, max_sentences, max_tokens, by_length=not self.cfg.mixed_lengths, **honoured
            )
            if is_for_training and dataset is self.datasets.get("train"):
                self._promise_dose(epochs)
            self.dataset_to_epoch_iter[key] = epochs
        return self.dataset_to_epoch_iter[key]

    def _promise_dose(self, epochs: Epochs) -> None:
        dose = dose_rows(Path(self.cfg.data))
        if dose:
            epochs.promise_dose(dose, self.cfg.max_update, self.cfg.update_freq[0])
            self.dosed_epochs = epochs
