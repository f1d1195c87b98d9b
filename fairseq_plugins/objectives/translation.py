"""`--task hg_translation`: fairseq's translation task, made fast for short sentences."""

from argparse import Namespace
from typing import Any

from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from hiergen.fairseq_plugins.inference.greedy import greedy
from hiergen.fairseq_plugins.objectives import flags
from hiergen.fairseq_plugins.objectives.batches import Sample
from hiergen.fairseq_plugins.objectives.supervised import Generator, Supervised, SupervisedConfig
from hiergen.grammars.trees import Tokens


@register_task("hg_translation", dataclass=SupervisedConfig)
class FastTranslation(Supervised):
    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        prefix = self._forced(sample)
        return self._greedy(model, sample, self.cfg.output_ratio, self.cfg.output_margin, prefix)

    def _greedy(
        self, model: Any, sample: Sample, ratio: float, margin: int, prefix: Tensor | None
    ) -> list[Tokens]:
        caps = (ratio * sample["net_input"]["src_lengths"] + margin).long()
        return [
            self.words(line)
            for line in greedy(model, sample["net_input"], self.tgt_dict, caps, prefix)
        ]

    def build_generator(self, models: list[Any], args: Any, **settings: Any) -> Any:
        if isinstance(args, Namespace):  # only what --eval-bleu-args names
            caps = {"max_len_a": self.cfg.output_ratio, "max_len_b": self.cfg.output_margin}
            args = Namespace(**caps | vars(args))
        asked = flags.search_settings(args) - flags.LENGTH_CAPS - {"beam", "prefix_size"}
        flags.refuse(asked & {"replace_unk"}, "it needs raw text, and --task translation")
        if asked or getattr(args, "beam", None) != 1 or len(models) > 1:
            return TranslationTask.build_generator(self, models, args, **settings)
        ratio, margin = args.max_len_a, args.max_len_b
        return Generator(
            self.tgt_dict,
            lambda sample, prefix: self._greedy(models[0], sample, ratio, margin, prefix),
        )

    def inference_step(
        self,
        generator: Any,
        models: list[Any],
        sample: Sample,
        prefix_tokens: Tensor | None = None,
        constraints: Tensor | None = None,
    ) -> Any:
        prefix = self._forced(sample) if prefix_tokens is None else prefix_tokens
        return super().inference_step(generator, models, sample, prefix, constraints)

    def _forced(self, sample: Sample) -> Tensor | None:
        forced, target = self.cfg.forced_prefix, sample.get("target")
        return target[:, :forced] if forced and target is not None else None
