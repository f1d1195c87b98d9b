"""A formal language, for a file that has nothing but strings which are meant to be in it."""

from functools import cached_property
from string import ascii_lowercase

from hiergen.grammars.language import CLASSIFY, END, NEXT_SYMBOL
from hiergen.grammars.reading import call
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.rows import Row
from hiergen.preprocess.strings.corpus import StringCorpus
from hiergen.preprocess.strings.flare import flare_symbols
from hiergen.preprocess.strings.splits import MEMBER, row_for
from hiergen.preprocess.strings.task import StringTask

END_WORD = "END"


class MembersTask(StringTask):
    """Takes each string for a member, so that the audit reports any that is none."""

    is_alone = True

    @property
    def setup(self) -> str:
        """Predicting the next symbols is language modelling. A language without them only classifies."""
        return NEXT_SYMBOL if self.task.next_symbols else CLASSIFY

    def with_gold(self, raw: RawRows) -> StringCorpus:
        """Return a corpus of a file's strings, with the targets that they have as members."""
        texts = [self._without_lettered_brackets(text) for text in raw.sources]
        strings, _ = self.speller(self.task.alphabet).read(texts)
        rows = [self._row_of(string) for string in strings]
        return self.corpus(rows, setup=self.setup, file=raw.file, lines=raw.lines)

    def _without_lettered_brackets(self, text: str) -> str:
        """Respell "(a (b b) a) END", as files for language models have it, as "( [ ] )"."""
        tokens = text.split()
        if tokens[-1:] == [END_WORD] and END_WORD not in self.task.alphabet:
            tokens.pop()
        return " ".join(self._lettered_brackets.get(token, token) for token in tokens)

    @cached_property
    def _lettered_brackets(self) -> dict[str, str]:
        numbered = flare_symbols(self.task)
        lettered: dict[str, str] = {}
        for kind, letter in enumerate(ascii_lowercase):
            if f"({kind}" in numbered:
                lettered |= {f"({letter}": numbered[f"({kind}"], f"{letter})": numbered[f"){kind}"]}
        return lettered

    def _row_of(self, string: Tokens) -> Row:
        if set(string) <= set(self.task.alphabet) and call(self.task.member, string):
            return row_for(self.task, self.setup, string)
        if self.setup == CLASSIFY:
            return Row(string, MEMBER)
        return Row(string, (*string[1:], END))  # each symbol with the one that follows it here
