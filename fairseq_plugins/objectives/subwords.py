"""Between our words and the subwords of a Hugging Face tokeniser, with nothing lost either way."""

from collections.abc import Iterable, Sequence
from typing import Any

from hiergen.errors import InputError
from hiergen.grammars.trees import Tokens


class Subwords:
    def __init__(self, tokenizer: Any, name: str) -> None:
        self.tokenizer, self.name = tokenizer, name
        self.pad = tokenizer.pad_token_id
        self.end = tokenizer.eos_token_id
        if self.end is None:  # BERT's tokenisers end a text with their separator
            self.end = tokenizer.sep_token_id
        if self.pad is None or self.end is None:
            raise InputError(f'the tokeniser of "{name}" lacks a padding token or an end token')
        tokenizer.padding_side = "right"  # or a row's positions depend on its batch mates
        self.frame = {self.pad, *self.of_targets([()])[0]}
        self.size = len(tokenizer)

    def of_sources(self, sources: Iterable[Tokens]) -> Any:
        """A padded batch, as the model's keywords."""
        texts = list(map(" ".join, sources))
        return self.tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False)

    def of_targets(self, targets: Iterable[Tokens]) -> list[list[int]]:
        """Each has the end token, or the model would never learn to stop."""
        rows = self.tokenizer(text_target=list(map(" ".join, targets)))["input_ids"]
        return [row if self.end in row else [*row, self.end] for row in rows]

    def words(self, output: Sequence[int]) -> Tokens:
        """A stray <unk> or sentinel stays in, so that it cannot pass for a right answer."""
        output = output[: output.index(self.end)] if self.end in output else output
        text = self.tokenizer.decode(
            [i for i in output if i not in self.frame and i < self.size],
            clean_up_tokenization_spaces=False,
        )
        return (*text.split(), *(f"<{i}>" for i in output if i >= self.size))

    def check_readable(self, words: Iterable[str], place: str) -> None:
        """A source word may be respelled, as by lower-casing, so long as it stays itself."""
        special, seen = set(self.tokenizer.all_special_ids), dict[tuple[int, ...], str]()
        for word in sorted(words):
            ids = tuple(self.tokenizer(word, add_special_tokens=False)["input_ids"])
            if not ids or special.intersection(ids):
                raise self._loss(f'reads "{word}" as "{self.tokenizer.decode(ids)}"', place)
            if seen.setdefault(ids, word) != word:
                raise self._loss(f'cannot tell "{word}" from "{seen[ids]}"', place)

    def check_writable(self, targets: Iterable[Tokens], place: str) -> None:
        """A model that gives exactly a target's subwords must be scored as right."""
        distinct = sorted(set(targets))
        for target, ids in zip(
            distinct, self.of_targets(distinct) if distinct else [], strict=True
        ):
            if (written := self.words(ids)) != target:
                raise self._loss(f'writes "{" ".join(target)}" as "{" ".join(written)}"', place)

    def _loss(self, what: str, place: str) -> InputError:
        return InputError(
            f'the tokeniser of "{self.name}" {what} (in {place}); '
            "respell it, or choose another model with --pretrained"
        )
