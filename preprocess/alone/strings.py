"""A formal language, for a file that has nothing but strings which are meant to be in it."""

from hiergen.grammars.language import CLASSIFY, END, NEXT_SYMBOL
from hiergen.grammars.reading import call
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.rows import Row
from hiergen.preprocess.strings.corpus import StringCorpus
from hiergen.preprocess.strings.splits import MEMBER, row_for
from hiergen.preprocess.strings.task import StringTask


class MembersTask(StringTask):
    """Takes each string for a member, so that the audit reports any that is none."""

    is_alone = True

    @property
    def setup(self) -> str:
        """Predicting the next symbols is language modelling. A language without them only classifies."""
        return NEXT_SYMBOL if self.task.next_symbols else CLASSIFY

    def with_gold(self, raw: RawRows) -> StringCorpus:
        """Return a corpus of a file's strings, with the targets that they have as members."""
        strings, _ = self.speller(self.task.alphabet).read(raw.sources)
        rows = [self._row_of(string) for string in strings]
        return self.corpus(rows, setup=self.setup, file=raw.file, lines=raw.lines)

    def _row_of(self, string: Tokens) -> Row:
        if set(string) <= set(self.task.alphabet) and call(self.task.member, string):
            return row_for(self.task, self.setup, string)
        if self.setup == CLASSIFY:
            return Row(string, MEMBER)
        return Row(string, (*string[1:], END))  # each symbol with the one that follows it here
