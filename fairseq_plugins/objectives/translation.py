"""`--task hg_translation`: fairseq's translation task, made fast for short sentences."""

from typing import Any

from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from hiergen.fairseq_plugins.objectives.batches import Sample
from hiergen.fairseq_plugins.objectives.greedy import greedy
from hiergen.fairseq_plugins.objectives.supervised import Generator, Supervised, SupervisedConfig
from hiergen.grammars.trees import Tokens


@register_task("hg_translation", dataclass=SupervisedConfig)
class FastTranslation(Supervised):
    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        forced = self.cfg.forced_prefix
        prefix = sample["target"][:, :forced] if forced else None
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
        searching = (
            "sampling",
            "score_reference",
            "match_source_len",
            "no_repeat_ngram_size",
            "unkpen",
            "constraints",
            "print_alignment",
            "lm_path",
        )
        if (
            args.beam > 1
            or args.min_len != 1
            or len(models) > 1
            or any(getattr(args, name, None) for name in searching)
        ):
            return TranslationTask.build_generator(self, models, args, **settings)
        caps = args.max_len_a, args.max_len_b
        return Generator(
            self.tgt_dict, lambda sample, prefix: self._greedy(models[0], sample, *caps, prefix)
        )
