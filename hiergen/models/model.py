"""What every model can do: predict, give log probabilities, and give states.

A model works on rows. It knows nothing of folders or corpora: `saved.py` finds and loads it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from hiergen.activations import AttentionMap, States
from hiergen.errors import InputError
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.rows import Row
from hiergen.records import Json

if TYPE_CHECKING:
    from hiergen.models.internals import Internals

Texts = str | Sequence[str]
WordFigures = list[tuple[str, float]]  # each word of a sentence, with a figure


class Response(NamedTuple):
    """What a model wrote for one row."""

    text: str
    cut_short: bool = False  # whether it was stopped by the cap on its length


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def no_language_model(name: str, has_sources: bool = True) -> InputError:
    """Make the refusal to ask such a model for the probability of a sentence alone."""
    cause = "is no language model, so it gives no probability to a sentence alone"
    return InputError(f"{cause}; ask it --by choice" if has_sources else cause, name)


def takes_no_source(name: str) -> InputError:
    """Make the refusal to give a source to a model that only judges sentences."""
    return InputError(
        "is a masked language model, or one that was trained on sentences alone, so it can "
        "neither decode nor choose after a source; ask it --by acceptability",
        name,
    )


class Model(ABC):
    """What `hiergen.load` returns. `predict`, `log_probabilities` and `states` are public."""

    name: str
    is_language_model: bool
    writes_free_text: bool  # whether an answer must be looked for within its responses
    rows_per_save: int  # how many rows an evaluation asks between two saves
    reads_ahead = False  # true if it is masked, so that its figures are no true probabilities
    has_punctuation = True  # false if it was trained without the final . and ?
    seen_words: set[str] | None = None  # the words of its training, if they are known

    def predict(self, sentences: Texts) -> list[str]:
        """Return the greedy output for each sentence."""
        rows = [self.read_source(sentence) for sentence in _listed(sentences)]
        return [response.text.strip() for response in self.decode(rows)]

    def log_probabilities(self, sources: Texts | None, outputs: Texts) -> list[float]:
        """Return the log probability of each output given its source, in nats.

        One source may serve for all the outputs. With None for the sources, each output stands alone.
        """
        outputs = _listed(outputs)
        if sources is None:
            if not self.is_language_model:
                raise no_language_model(self.name)
            rows = [Row((), ())] * len(outputs)
        elif isinstance(sources, str):
            rows = [self.read_source(sources)] * len(outputs)
        else:
            rows = [self.read_source(source) for source in sources]
        if len(rows) != len(outputs):
            raise InputError(f"there are {len(rows):,} sources for {len(outputs):,} outputs")
        candidates = [[self.read_output(output)] for output in outputs]
        return [figure for (figure,) in self.score(rows, candidates, alone=sources is None)]

    def states(self, sentences: Texts) -> list[States]:
        """Return, for each sentence, its `words` as the model reads them and their vectors in `layers`."""
        return self.row_states([self.read_source(sentence) for sentence in _listed(sentences)])

    def check_sentence(self, sentence: str) -> None:
        """Refuse a sentence that `predict` could not take."""
        self.check(self.read_source(sentence))

    def check_words(self, sentence: str) -> None:
        """Refuse a sentence that `word_log_probabilities` could not take."""
        self.check(Row((), ()), [self.read_output(sentence)], alone=True)

    def can_be_asked(self, row: Row) -> bool:
        """Whether there is a way to tell the model what to write for this row."""
        return True

    def prompt(self, row: Row) -> str | None:
        """Return the text that the model is shown for a row, if it takes prompts."""
        return None

    def internals(self) -> "Internals":
        """Return the way to the model's layers and heads, or refuse if there is none."""
        raise InputError("is of a kind whose layers hiergen cannot reach", self.name)

    @abstractmethod
    def read_source(self, sentence: str) -> Row:
        """Turn a sentence as a user types it into a row that has no target."""

    @abstractmethod
    def read_output(self, text: str) -> Tokens:
        """Turn an output as a user types it into words."""

    @abstractmethod
    def check(self, row: Row, candidates: Sequence[Tokens] = (), alone: bool = False) -> None:
        """Refuse a row that the model cannot `decode`, or candidates that it cannot `score`."""

    @abstractmethod
    def decode(self, rows: Sequence[Row]) -> list[Response]:
        """Write the greedy output for each row."""

    @abstractmethod
    def score(
        self, rows: Sequence[Row], candidates: Sequence[Sequence[Tokens]], alone: bool
    ) -> list[list[float]]:
        """Return the log probability of each row's candidates, after its source or else `alone`."""

    @abstractmethod
    def word_log_probabilities(self, sentences: Sequence[str]) -> list[WordFigures]:
        """Return each word of each sentence with its log probability, when the sentence stands alone."""

    @abstractmethod
    def row_states(self, rows: Sequence[Row]) -> list[States]:
        """Return each layer's vector for each word of each row's source."""

    @abstractmethod
    def attention_maps(self, row: Row) -> list[AttentionMap]:
        """Return each layer's attention while the model reads the row and writes its output."""

    @abstractmethod
    def facts(self) -> Json:
        """Return the `device`, the `precision` and the count of `parameters`, for a result."""
