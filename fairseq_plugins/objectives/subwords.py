"""Between our words and the subwords of a Hugging Face tokeniser, with nothing lost either way."""

from collections.abc import Iterable, Sequence
from typing import Any

from hiergen.errors import InputError
from hiergen.grammars.trees import Tokens


class Subwords:
    """A tokeniser that takes and gives rows of words. `name` is its model's, for messages."""

    def __init__(self, tokenizer: Any, name: str) -> None:
        self.tokenizer = tokenizer
        self.name = name
        self.pad = tokenizer.pad_token_id
        self.end = tokenizer.eos_token_id
        if self.end is None:  # BERT's tokenisers end a text with their separator
            self.end = tokenizer.sep_token_id
        if self.pad is None or self.end is None:
            raise InputError(f'the tokeniser of "{name}" lacks a padding token or an end token')
        tokenizer.padding_side = "right"  # or a row's positions depend on its batch mates
        (empty_target,) = self.of_targets([()])
        self.framing_ids = {self.pad, *empty_target}  # they surround a target, and spell no word
        self.vocabulary_size = len(tokenizer)

    def of_sources(self, sources: Iterable[Tokens]) -> Any:
        """Return the sources as a padded batch, in the keyword arguments that the model takes."""
        texts = [" ".join(source) for source in sources]
        return self.tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False)

    def of_targets(self, targets: Iterable[Tokens]) -> list[list[int]]:
        """Return each target's subwords. Each has the end token, or the model would never stop."""
        texts = [" ".join(target) for target in targets]
        rows = self.tokenizer(text_target=texts)["input_ids"]
        return [ids if self.end in ids else [*ids, self.end] for ids in rows]

    def words(self, output: Sequence[int]) -> Tokens:
        """Return the words that a model's output spells, up to its end token.

        A stray <unk> or sentinel stays in, so that it cannot pass for a right answer.
        """
        if self.end in output:
            output = output[: output.index(self.end)]
        spelled = []
        beyond_vocabulary = []
        for token in output:
            if token >= self.vocabulary_size:
                beyond_vocabulary.append(f"<{token}>")
            elif token not in self.framing_ids:
                spelled.append(token)
        text = self.tokenizer.decode(spelled, clean_up_tokenization_spaces=False)
        return (*text.split(), *beyond_vocabulary)

    def check_readable(self, words: Iterable[str], place: str) -> None:
        """Refuse a source word that is read as nothing, as a special token, or as another word.

        A word may be respelled, as by lower-casing, so long as it stays distinct.
        """
        special_ids = set(self.tokenizer.all_special_ids)
        word_of_ids: dict[tuple[int, ...], str] = {}
        for word in sorted(words):
            ids = tuple(self.tokenizer(word, add_special_tokens=False)["input_ids"])
            if not ids or special_ids.intersection(ids):
                raise self._refusal(f'reads "{word}" as "{self.tokenizer.decode(ids)}"', place)
            first_word = word_of_ids.setdefault(ids, word)
            if first_word != word:
                raise self._refusal(f'cannot tell "{word}" from "{first_word}"', place)

    def check_writable(self, targets: Iterable[Tokens], place: str) -> None:
        """Refuse a target whose subwords spell other words: a right output would be scored wrong."""
        distinct = sorted(set(targets))
        if not distinct:
            return
        for target, ids in zip(distinct, self.of_targets(distinct), strict=True):
            written = self.words(ids)
            if written != target:
                raise self._refusal(f'writes "{" ".join(target)}" as "{" ".join(written)}"', place)

    def _refusal(self, fault: str, place: str) -> InputError:
        return InputError(
            f'the tokeniser of "{self.name}" {fault} (in {place}); '
            "respell it, or choose another model with --pretrained"
        )
