"""Draw the splits of `--setup sentences`, and those of a task for minimal pairs only."""

from hiergen.errors import InputError
from hiergen.grammars.reading import Reading
from hiergen.grammars.task import name_of
from hiergen.preprocess.rows import IN_DISTRIBUTION
from hiergen.preprocess.sentences.drawing import GrowingSplit, SentencePool
from hiergen.preprocess.sentences.mixing import MixingSampler
from hiergen.preprocess.sentences.splits import SplitSampler

DEFAULT_PAIRS = 1_000  # as in each of BLiMP's paradigms


class AloneSampler(SplitSampler):
    """Holds a sentence out only if its outputs can be judged without their source.

    "the yak near the newts read" may be the rival's present tense, but it is also a good past tense.
    """

    _grammatical_rival: str | None = (
        None  # the last rival's output that the grammar turned out to have
    )

    def _is_new_and_decisive(self, reading: Reading, pool: SentencePool) -> bool:
        if not super()._is_new_and_decisive(reading, pool):
            return False
        if self.task.identity_marker and pool.parser.count(reading.gold):  # train may copy it
            return False
        for rival in self.task.rivals:
            output = reading.output(rival)
            if pool.parser.count(output):
                self._grammatical_rival = f'{name_of(rival)} gives "{" ".join(output)}"'
                return False
        return True

    def _check_size(self, name: str) -> None:
        if name == "gen" and not self.splits[name].rows and self._grammatical_rival:
            raise InputError(
                "GEN would be empty: a rival must give a sentence that the grammar lacks, "
                f"but {self._grammatical_rival}, which it has",
                self.grammar.productions[0].file,
            )
        super()._check_size(name)


class AloneMixingSampler(AloneSampler, MixingSampler):
    """The same, under `--mix`."""


class PairSampler(AloneSampler):
    """Fills the GEN splits alone."""

    def sample(self) -> dict[str, GrowingSplit]:
        """Fill the GEN splits, and return those that have rows."""
        gen = self.splits["gen"]
        if "gen" not in self.options.size:
            gen.wanted = self.sizes["gen"] = DEFAULT_PAIRS
        self._fill_held_out(gen, self.pool, lambda reading: reading.meets(self.task.narrow))
        self._check_size("gen")
        self._fill_control_splits()
        self._warn_of_ambiguous_sentences()
        return {
            name: split
            for name, split in self.splits.items()
            if split.rows and name not in IN_DISTRIBUTION
        }
