"""A model as something to ask: a run, a checkpoint of plain fairseq, or one from Hugging Face."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from hiergen.activations import AttentionMap, States
from hiergen.errors import InputError
from hiergen.grammars.trees import Tokens
from hiergen.options.asking import AskOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.rows import Row
from hiergen.provenance import ModelStage
from hiergen.records import Json

Texts = str | Sequence[str]


class Response(NamedTuple):
    text: str
    cut_short: bool = False


def listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


class Askable(ABC):
    """What `hiergen.load` returns. Its first three methods are public, and the rest serve `evaluate`."""

    name: str
    options: AskOptions
    chunk: int  # rows that are asked between two saves
    label = ""

    @abstractmethod
    def predict(self, sentences: Texts) -> list[str]:
        """The greedy output for each sentence."""

    def log_probabilities(self, sources: Texts | None, outputs: Texts) -> list[float]:
        """Of each output given its source, summed, in nats. With no sources, each stands alone."""
        outputs = listed(outputs)
        if sources is None:
            self.require_language_model()
            return self._log_probabilities(None, outputs)
        sources = [sources] * len(outputs) if isinstance(sources, str) else list(sources)
        if len(sources) != len(outputs):
            raise InputError(f"there are {len(sources):,} sources for {len(outputs):,} outputs")
        return self._log_probabilities(sources, outputs)

    @abstractmethod
    def states(self, sentences: Texts) -> list[States]:
        """For each sentence, its `words` as the model reads them, and their vectors in `layers`."""

    @abstractmethod
    def _log_probabilities(self, sources: list[str] | None, outputs: list[str]) -> list[float]: ...

    @abstractmethod
    def attention_maps(self, sentence: str) -> list[AttentionMap]: ...

    @abstractmethod
    def check_sentence(self, sentence: str) -> None:
        """Refuse one that `predict` could not take."""

    @property
    @abstractmethod
    def is_language_model(self) -> bool: ...

    def require_language_model(self) -> None:
        if not self.is_language_model:
            cause = "is no language model, so it gives no probability to a sentence alone"
            raise InputError(f"{cause}; ask it --by choice", self.name)

    @property
    @abstractmethod
    def stage(self) -> ModelStage: ...

    @property
    @abstractmethod
    def weights(self) -> str:
        """A hash that tells its weights from others."""

    @abstractmethod
    def facts(self) -> Json:
        """For result.json. The weights are loaded by then."""

    @abstractmethod
    def face(self, corpora: dict[str, Corpus]) -> tuple[dict[str, Corpus], list[str]]:
        """Make ready for these rows. Returns them as they are to be scored, and any warnings."""

    def wording(self, task: ConfiguredTask[Any], setup: str) -> str | None:
        """The hash of its prompts."""
        return None

    def prompt(self, row: Row) -> str | None:
        return None

    def covers(self, row: Row) -> bool:
        return True

    @abstractmethod
    def check(self, row: Row, outputs: Sequence[Tokens]) -> None:
        """Refuse a row, or candidates for it, that the model cannot read."""

    @abstractmethod
    def respond(self, rows: Sequence[Row]) -> list[Response]: ...

    @abstractmethod
    def weigh(self, rows: Sequence[Row], outputs: Sequence[Sequence[Tokens]]) -> list[list[float]]:
        """The log probability of each row's candidates, under `options.by`."""
