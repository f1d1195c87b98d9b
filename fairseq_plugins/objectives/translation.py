"""`--task hg_translation`: fairseq's translation task, made fast for short sentences."""

from argparse import Namespace
from typing import Any

from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from hiergen.fairseq_plugins.inference.generator import UnscoredGenerator
from hiergen.fairseq_plugins.inference.greedy import greedy
from hiergen.fairseq_plugins.objectives import flags
from hiergen.fairseq_plugins.objectives.batches import Sample
from hiergen.fairseq_plugins.objectives.config import SupervisedConfig
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.grammars.trees import Tokens

GREEDY_SETTINGS = {"beam", "prefix_size", *flags.LENGTH_CAPS}  # those that our decoding honours


@register_task("hg_translation", dataclass=SupervisedConfig)
class FastTranslation(Supervised):
    """Write an output for each source, word by word."""

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        """Return each source's greedy output, which begins with any forced prefix."""
        prefix = self._forced_prefix(sample)
        return self._greedy(model, sample, self.cfg.output_ratio, self.cfg.output_margin, prefix)

    def _greedy(
        self, model: Any, sample: Sample, ratio: float, margin: int, prefix: Tensor | None
    ) -> list[Tokens]:
        """Decode a batch. An output stops at `ratio` times its source's length, plus `margin`."""
        net_input = sample["net_input"]
        max_lengths = (ratio * net_input["src_lengths"] + margin).long()
        outputs = greedy(model, net_input, self.tgt_dict, max_lengths, prefix)
        return [self.words(output) for output in outputs]

    def _forced_prefix(self, sample: Sample) -> Tensor | None:
        """Return the target tokens that the model is given (batch, prefix), if there are any."""
        target = sample.get("target")
        if not self.cfg.forced_prefix or target is None:
            return None
        return target[:, : self.cfg.forced_prefix]

    def build_generator(self, models: list[Any], args: Any, **settings: Any) -> Any:
        """Return our fast generator for plain greedy decoding, and fairseq's for any other search."""
        if isinstance(args, Namespace):  # it has only what --eval-bleu-args names
            defaults = {
                "max_len_a": self.output_ratio_of_data(),
                "max_len_b": self.cfg.output_margin,
            }
            args = Namespace(**(defaults | vars(args)))
        elif not flags.changed_search_settings(args) & flags.LENGTH_CAPS:
            args.max_len_a = self.output_ratio_of_data()  # fairseq's 200 tokens alone are too few
        other_settings = flags.changed_search_settings(args) - GREEDY_SETTINGS
        if "replace_unk" in other_settings:
            flags.refuse(["replace_unk"], "it needs raw text, and --task translation")
        if other_settings or getattr(args, "beam", None) != 1 or len(models) > 1:
            return TranslationTask.build_generator(self, models, args, **settings)

        def predict(sample: Sample, prefix: Tensor | None) -> list[Tokens]:
            return self._greedy(models[0], sample, args.max_len_a, args.max_len_b, prefix)

        return UnscoredGenerator(self.tgt_dict, predict)

    def inference_step(
        self,
        generator: Any,
        models: list[Any],
        sample: Sample,
        prefix_tokens: Tensor | None = None,
        constraints: Tensor | None = None,
    ) -> Any:
        """Decode a batch for fairseq. Without --prefix-size, the task's forced prefix is given."""
        if prefix_tokens is None:
            prefix_tokens = self._forced_prefix(sample)
        return super().inference_step(generator, models, sample, prefix_tokens, constraints)
