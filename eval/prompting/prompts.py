"""What a pre-trained model is shown: a template, an instruction, exemplars and a source.

A template has the slots {source} and, if it likes, {instruction} and {exemplars}. The text after
{exemplars} is the question. Exemplars use the same question, followed by their answer.
The white space at the template's end stands between each question and its answer.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from hiergen import files
from hiergen.errors import InputError, did_you_mean
from hiergen.eval.prompting.kinds import Prompting, prompting_for
from hiergen.grammars.trees import Tokens
from hiergen.options.evaluation import CHOICE, DECODING, EvaluationOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.rows import Row

CHOICE_TEMPLATE = "{exemplars}Q: {instruction} {source}\nA:"
# A model that writes its own answer is asked to leave out any talk around it.
DECODING_TEMPLATE = "{exemplars}Q: {instruction} Write only the result. {source}\nA:"
SLOT_NAMES = ("exemplars", "instruction", "source")
NAME_IN_BRACES = re.compile(r"\{\{? *([^\W\d][\w-]*) *\}\}?")
EXEMPLARS = "{exemplars}"
SLOT = re.compile(r"\{(source|instruction)\}")
BLANK_LINE = "\n\n"
DRAWS_PER_EXEMPLAR = 200  # from the grammar, if there is no train split


class TemplateParts(NamedTuple):
    """A template, cut at {exemplars}."""

    preamble: str  # what comes before the exemplars
    separator: str  # what follows each exemplar: the white space after the slot, or a blank line
    question: str


def _parts_of(template: str) -> TemplateParts:
    if EXEMPLARS not in template:
        return TemplateParts("", BLANK_LINE, template)
    preamble, _, rest = template.partition(EXEMPLARS)
    question = rest.lstrip()
    white_space = rest.removesuffix(question)
    return TemplateParts(preamble, white_space or BLANK_LINE, question)


def template_of(options: EvaluationOptions) -> str:
    """Return the template in the file of `--prompt`, or else the default one."""
    file = options.prompt
    if not file:
        return DECODING_TEMPLATE if options.by == DECODING else CHOICE_TEMPLATE
    template = files.read_text(file).removesuffix("\n")
    if template.count(EXEMPLARS) > 1 or "{source}" not in _parts_of(template).question:
        raise InputError("needs a {source}, and before it at most one {exemplars}", file)
    if options.shots and EXEMPLARS not in template:
        raise InputError("has no {exemplars}, so there is no place for the --shots", file)
    return NAME_IN_BRACES.sub(lambda braces: _slot_or_text(braces, file), template)


def _slot_or_text(braces: re.Match[str], file: Path) -> str:
    """Return a slot as it is, and {{word}} as the text {word}. Any other name in braces is refused."""
    written = braces[0]
    name = braces[1]
    line = braces.string.count("\n", 0, braces.start()) + 1
    if name in SLOT_NAMES:
        slot = "{" + name + "}"
        if written != slot:
            raise InputError(f"there is no slot {written}; write {slot}", file, line)
        return written
    if written.startswith("{{") and written.endswith("}}"):
        return written[1:-1]
    cause = f"there is no slot {written}{did_you_mean(name.lower(), SLOT_NAMES)}"
    raise InputError(f"{cause}; to show the model these braces, double them", file, line)


def wording(task: ConfiguredTask[Any], setup: str, options: EvaluationOptions) -> str:
    """Return a hash of all in a prompt that is not a row of the data."""
    prompting = prompting_for(task, setup)
    instructions = [prompting.instruction(transformed) for transformed in (True, False)]
    return files.fingerprint([template_of(options), *instructions])


@dataclass(frozen=True)
class Prompts:
    """Writes the prompt for each row of a task.

    `corpora` hold the rows that are asked about. Exemplars come from their dataset's train split,
    or else from the task's grammar.
    """

    task: ConfiguredTask[Any]
    setup: str
    options: EvaluationOptions
    corpora: Sequence[Corpus] = ()
    _exemplars: dict[bool, list[Row]] = field(default_factory=dict)  # by `Row.transformed`

    @cached_property
    def _prompting(self) -> Prompting:
        return prompting_for(self.task, self.setup)

    @cached_property
    def template(self) -> str:
        """The template, with its slots unfilled."""
        return template_of(self.options)

    @cached_property
    def for_choice(self) -> "Prompts":
        """The prompts with the same exemplars, after which given outputs are scored."""
        return replace(self, options=replace(self.options, by=CHOICE))

    @property
    def gap(self) -> str:
        """What stands between a prompt and its answer: the template's final white space, or a space."""
        white_space = self.template.removeprefix(self.template.rstrip())
        return white_space or " "

    @property
    def stop(self) -> str:
        """The text that shows that a model, which merely continues text, has finished its answer.

        Under a template of the user's, that is the start of another question, such as a new line
        that begins with "Sentence:". If the source's line has no such label, it is a blank line.
        """
        if self.template in (CHOICE_TEMPLATE, DECODING_TEMPLATE):
            return "\n"
        before_source, _, _ = _parts_of(self.template).question.rpartition("{source}")
        source_line = before_source.split("\n")[-1]
        before_slots = SLOT.split(source_line)[0]
        name, colon, _ = before_slots.partition(":")
        label = (name + colon).strip()
        return f"\n{label}" if label else BLANK_LINE

    def covers(self, row: Row) -> bool:
        """Whether the row can be asked. Only an instruction can tell a model to copy a sentence."""
        return row.transformed or "{instruction}" in self.template

    def text(self, words: Tokens) -> str:
        """Return a source or a target as a prompt writes it."""
        return self._prompting.text(words)

    def of(self, row: Row) -> str:
        """Return the prompt for a row: the preamble, each exemplar, and then the row's question."""
        preamble, separator, question = _parts_of(self.template.rstrip())
        pieces = [self._filled(preamble, row)]
        for exemplar in self.exemplars(row.transformed):
            answer = self.text(exemplar.target)
            pieces += [self._filled(question, exemplar), self.gap, answer, separator]
        pieces.append(self._filled(question, row))
        return "".join(pieces)

    def to_continue(self, row: Row) -> str:
        """Return the prompt with the gap after it, but for spaces, which begin the next token."""
        return self.of(row) + self.gap.rstrip(" ")

    def _filled(self, text: str, row: Row) -> str:
        """Put the row's source and its instruction into the slots of this text."""
        values = {
            "source": self.text(row.source),
            "instruction": self._prompting.instruction(row.transformed),
        }
        return SLOT.sub(lambda slot: values[slot.group(1)], text)

    def exemplars(self, transformed: bool) -> list[Row]:
        """Return the exemplars that all transformed rows share, or that all identity rows share.

        Under one seed, the exemplars of fewer `--shots` are among those of more.
        """
        if not self.options.shots:
            return []
        if transformed not in self._exemplars:
            self._exemplars[transformed] = self._choose_exemplars(transformed)
        return self._exemplars[transformed]

    def _choose_exemplars(self, transformed: bool) -> list[Row]:
        """Choose ambiguous rows, and put `--disambiguating` rows of the dose among them at random."""
        rng = Random(self.options.seed)
        train, dose = self._train_and_dose()
        from_dose = self.options.disambiguating if transformed else 0
        if len(dose) < from_dose:
            raise InputError(
                f"--disambiguating {from_dose} needs data with a --dose of at least that many rows, "
                f"and this has {len(dose)}"
            )
        wanted = self.options.shots - from_dose
        ambiguous = self._ambiguous_rows(train, transformed, rng)
        chosen = list(islice(_with_new_sources(ambiguous, known=dose), wanted))
        if len(chosen) < wanted:
            kind = "ambiguous" if transformed else "identity"
            raise InputError(
                f"--shots {self.options.shots}: there are only {len(chosen)} {kind} rows"
            )
        for row in rng.sample(dose, from_dose):
            chosen.insert(rng.randint(0, len(chosen)), row)
        return chosen

    def _train_and_dose(self) -> tuple[list[Row], list[Row]]:
        """Return the training rows of the corpora's dataset and its dose, or two empty lists."""
        dataset = self.corpora[0].dataset if self.corpora else None
        if not dataset or "train" not in dataset.splits:
            return [], []
        train = dataset.rows("train")
        dose = [train[entry["line"] - 1] for entry in dataset.manifest.dose_rows]
        return train, dose

    def _ambiguous_rows(self, train: list[Row], transformed: bool, rng: Random) -> Iterator[Row]:
        """Return rows of one form that fit every rule, in random order: of train, if there is one."""
        if not train:
            draws = DRAWS_PER_EXEMPLAR * self.options.shots
            return self._prompting.draw_exemplars(self.corpora, transformed, draws, rng)
        rows = [row for row in train if row.transformed == transformed]
        shuffled = rng.sample(rows, len(rows))
        # An imported train may hold any row, so each is checked.
        return (row for row in shuffled if self._prompting.is_ambiguous(self.corpora[0], row))


def _with_new_sources(rows: Iterable[Row], known: Iterable[Row]) -> Iterator[Row]:
    """Yield the rows whose source is neither that of a `known` row nor that of an earlier one."""
    seen = {row.source for row in known}
    for row in rows:
        if row.source not in seen:
            seen.add(row.source)
            yield row
