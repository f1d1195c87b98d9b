"""A Hugging Face model, asked through prompts and in text as people write it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from hiergen import devices
from hiergen.activations import AttentionMap, States
from hiergen.errors import InputError
from hiergen.eval.prompting.prompts import Prompts
from hiergen.grammars.alignment import common_prefix
from hiergen.grammars.trees import Tokens
from hiergen.huggingface import activations
from hiergen.huggingface.batches import Ids
from hiergen.huggingface.causal import Causal
from hiergen.huggingface.chat import Chat
from hiergen.huggingface.encoder_decoder import EncoderDecoder
from hiergen.huggingface.loading import Release
from hiergen.huggingface.words import CausalWords, word_ends
from hiergen.models.internals_hugging_face import HuggingFaceInternals, Wording
from hiergen.models.model import Model, Response, WordFigures
from hiergen.options.evaluation import CHOICE, EvaluationOptions
from hiergen.preprocess.readers.markers import marker_meaning, split_edge
from hiergen.preprocess.rows import Row
from hiergen.records import Json

# By default a response may have twice the tokens of its sentence, and so many more.
BARE_MARGIN = 20
CHAT_MARGIN = 256  # where the model may say more than its answer
REASONING_MARGIN = 4096  # where it may think first


class Choice(NamedTuple):
    """The tokens that a row's candidates share, and then those of each candidate."""

    context: Ids
    outputs: list[Ids]

    def with_context_of(self, length: int) -> "Choice":
        """Return the same texts, with the context's tokens beyond this length given to each output."""
        moved = self.context[length:]
        return Choice(self.context[:length], [moved + output for output in self.outputs])


def _with_equal_contexts(rows: Sequence[Row], choices: Sequence[Choice]) -> list[Choice]:
    """Give a row that comes several times its shortest context, so that all its figures compare."""
    shortest: dict[Row, int] = {}
    for row, (context, _) in zip(rows, choices, strict=True):
        shortest[row] = min(len(context), shortest.get(row, len(context)))
    return [
        choice.with_context_of(shortest[row]) for row, choice in zip(rows, choices, strict=True)
    ]


class HuggingFaceModel(Model):
    """A pre-trained model. Without `prompts`, it is given each source as it stands."""

    writes_free_text = True
    rows_per_save = 128

    def __init__(
        self, name: str, release: Release, options: EvaluationOptions, prompts: Prompts | None
    ) -> None:
        self.name = name
        self.release = release
        self.options = options
        self.prompts = prompts
        self.is_language_model = release.causal or release.masked
        self.device = devices.device_for(options.device)

    @cached_property
    def _network(self) -> Any:
        """The weights are read only here, after the input has been checked."""
        return self.release.network(self.device, self.options.precision)

    @cached_property
    def _runner(self) -> Causal | EncoderDecoder:
        kind = Causal if self.release.causal else EncoderDecoder
        return kind(self._network, self.release, self.options.batch_size)

    @cached_property
    def _chat(self) -> Chat | None:
        if self.options.chat and self.release.has_chat_template:
            return Chat(self.release)
        return None

    def read_source(self, sentence: str) -> Row:
        """With a task, the marker may stand at either end."""
        if not sentence.strip():
            raise InputError("a sentence needs at least one word")
        if self.prompts and self.prompts.task.markers:
            task = self.prompts.task
            for end in (-1, 0):
                edge, rest = split_edge(sentence, end, task.markers)
                transformed = marker_meaning(edge, task.markers, task.grammar.words)
                if transformed is not None:
                    return Row(self.read_output(rest), (), transformed)
        return Row(self.read_output(sentence), ())

    def read_output(self, text: str) -> Tokens:
        """Without a task, the text is kept as it was typed, as a single word."""
        return tuple(text.split()) if self.prompts else (text,)

    def can_be_asked(self, row: Row) -> bool:
        return self.prompts is None or self.prompts.covers(row)

    def prompt(self, row: Row) -> str:
        if self.options.by == CHOICE:
            return self._before_answer(row).rstrip(" ")
        return self._before_response(row)

    def check(self, row: Row, candidates: Sequence[Tokens] = (), alone: bool = False) -> None:
        if candidates:
            self._encode_choice(row, candidates, alone)
        else:
            self._encode_request(row)

    def decode(self, rows: Sequence[Row]) -> list[Response]:
        responses = {}
        for indices, opening in self._by_exemplars(rows, self._before_response):
            requests = [self._encode_request(rows[index]) for index in indices]
            contexts, caps = zip(*requests, strict=True)
            with devices.using_threads(self.options.threads):
                written = self._runner.continuations(contexts, caps, opening, self._has_ended)
            for index, ids, cap in zip(indices, written, caps, strict=True):
                responses[index] = self._response(ids, cap)
        return [responses[index] for index in range(len(rows))]

    def score(
        self, rows: Sequence[Row], candidates: Sequence[Sequence[Tokens]], alone: bool
    ) -> list[list[float]]:
        figures: dict[int, list[float]] = {}
        encoded = [
            self._encode_choice(row, outputs, alone)
            for row, outputs in zip(rows, candidates, strict=True)
        ]
        choices = _with_equal_contexts(rows, encoded)
        for indices, opening in self._by_exemplars(rows, None if alone else self._before_answer):
            contexts = [choices[index].context for index in indices]
            outputs = [choices[index].outputs for index in indices]
            with devices.using_threads(self.options.threads):
                found = self._runner.log_probabilities(contexts, outputs, opening)
            figures.update(zip(indices, found, strict=True))
        return [figures[index] for index in range(len(rows))]

    def check_words(self, sentence: str) -> None:
        super().check_words(" ".join(sentence.split()))
        word_ends(self.release, sentence.split())

    def word_log_probabilities(self, sentences: Sequence[str]) -> list[WordFigures]:
        """A word is what stands between spaces, so punctuation stays with its word."""
        split = [sentence.split() for sentence in sentences]
        runner = CausalWords(self._network, self.release, self.options.batch_size)
        with devices.using_threads(self.options.threads):
            found = runner.log_probabilities(split)
        return [list(zip(*each, strict=True)) for each in zip(split, found, strict=True)]

    def row_states(self, rows: Sequence[Row]) -> list[States]:
        """The model reads each sentence alone, with no prompt."""
        texts = [self._text(row.source) for row in rows]
        for text in texts:
            self._room_after(self.release.encode(text, True), needed=0)
        network, tokenizer = self._network, self.release.tokenizer
        with devices.using_threads(self.options.threads):
            return [activations.word_states(network, tokenizer, text) for text in texts]

    def attention_maps(self, row: Row) -> list[AttentionMap]:
        context, cap = self._encode_request(row)
        (written,) = self._runner.continuations([context], [cap], [], self._has_ended)
        if isinstance(self._runner, EncoderDecoder):
            written = self._runner.decoder_prefix + written
        network = self._runner.network
        network.set_attn_implementation("eager")  # the other implementations keep no weights
        return activations.attention_maps(network, self.release.tokenizer, context, written)

    def internals(self) -> HuggingFaceInternals:
        if not (self.release.causal and isinstance(self._runner, Causal)):
            raise InputError("is no causal language model, so it cannot be inspected", self.name)
        wording = Wording(self._before_answer, self._text, self._encode_prompt)
        return HuggingFaceInternals(self.name, self._runner, self.release, wording)

    def facts(self) -> Json:
        return {
            "device": devices.device_name(self.device),
            "precision": "bf16" if self.options.precision == "bf16" else "fp32",
            "parameters": sum(weight.numel() for weight in self._network.parameters()),
        }

    def _text(self, words: Tokens) -> str:
        return self.prompts.text(words) if self.prompts else " ".join(words)

    def _request(self, row: Row, prompts: Prompts | None) -> str:
        """Return the text that the model is to respond to. In a chat, the prompt is the user's turn."""
        if self._chat:
            return self._chat.request(self._question(row, prompts))
        return prompts.to_continue(row) if prompts else self._text(row.source).rstrip()

    def _question(self, row: Row, prompts: Prompts | None) -> str:
        return prompts.of(row) if prompts else self._text(row.source)

    def _before_response(self, row: Row) -> str:
        """Return all the text that the model reads before it writes."""
        return self._request(row, self.prompts)

    def _before_answer(self, row: Row) -> str:
        """Return all the text that the model reads before a candidate."""
        prompts = self.prompts.for_choice if self.prompts else None
        if not self.release.causal:
            return self._request(row, prompts)
        question = self._question(row, prompts)
        if self._chat:
            return self._chat.before_answer(question)
        return question.rstrip() + (prompts.gap if prompts else " ")

    def _encode_prompt(self, text: str) -> Ids:
        """A chat template writes the start token itself. Otherwise the tokeniser adds it."""
        return self.release.encode(text, framed=not self._chat)

    def _encode_request(self, row: Row) -> tuple[Ids, int]:
        """Return the tokens of a row's prompt, and the most tokens that may follow them."""
        context = self._encode_prompt(self._before_response(row))
        if not context:
            raise InputError("a sentence needs at least one word")
        source_length = len(self.release.encode(self._text(row.source), False))
        target_length = len(self.release.encode(self._text(row.target), False))
        cap = self.options.max_new_tokens or 2 * max(source_length, target_length) + self._margin
        return context, min(cap, self._room_after(context, needed=max(target_length, 1)))

    @property
    def _margin(self) -> int:
        if self._chat and self._chat.has_thoughts:
            return REASONING_MARGIN
        return CHAT_MARGIN if self._chat or self.options.prompt else BARE_MARGIN

    def _encode_choice(self, row: Row, candidates: Sequence[Tokens], alone: bool) -> Choice:
        """Return the tokens in which a row's candidates are scored, after its prompt or `alone`."""
        texts = [self._text(words) for words in candidates]
        if not all(text.strip() for text in texts):
            raise InputError("an output needs at least one word")
        if alone:
            outputs = [self.release.encode(text, False) for text in texts]
            choice = Choice(self.release.start_tokens, outputs)
        elif self.release.causal:
            choice = self._encode_whole_texts(self._before_answer(row), texts)
        else:
            outputs = [self.release.encode_target(text) for text in texts]
            choice = Choice(self._encode_prompt(self._before_answer(row)), outputs)
        if not (choice.context and all(choice.outputs)):
            raise InputError("a source and an output each need at least one token of their own")
        self._room_after(choice.context, needed=max(map(len, choice.outputs)))
        return choice

    def _encode_whole_texts(self, prompt: str, answers: Sequence[str]) -> Choice:
        """Tokenise the prompt together with each answer, since a token may span their join.

        Only those of the prompt's tokens that are in every whole text go unscored. White space at
        the prompt's end counts as the answer's, as in lm-evaluation-harness.
        """
        wholes = [self._encode_prompt(prompt + answer) for answer in answers]
        context = common_prefix([self._encode_prompt(prompt.rstrip()), *wholes])
        return Choice(context, [whole[len(context) :] for whole in wholes])

    def _room_after(self, context: Ids, needed: int) -> int:
        """Return how many tokens an answer may have, and refuse if that is fewer than `needed`."""
        capacity = self.release.context
        # An encoder-decoder's answer follows only the start token of its decoder.
        room = capacity - (len(context) if self.release.causal else 1)
        if len(context) <= capacity and room >= needed:
            return room
        cause = (
            f"the prompt has {len(context):,} tokens and its answer {needed:,}, "
            f"and the context of {self.name} holds {capacity:,}"
        )
        raise InputError(f"{cause}; use fewer --shots" if self.options.shots else cause)

    def _by_exemplars(
        self, rows: Sequence[Row], prompt_of: Callable[[Row], str] | None
    ) -> Iterator[tuple[list[int], Ids]]:
        """Group the rows that have the same exemplars, with the tokens that their prompts open with."""
        for transformed in sorted({row.transformed for row in rows}):
            indices = [index for index, row in enumerate(rows) if row.transformed == transformed]
            empty_prompt = prompt_of(Row((), (), transformed)) if prompt_of else ""
            yield indices, self._encode_prompt(empty_prompt)

    @property
    def _stop(self) -> str | None:
        """The text that ends an answer. A chat model or an encoder-decoder ends its own."""
        if self._chat or not self.release.causal:
            return None
        return self.prompts.stop if self.prompts else "\n"

    def _has_ended(self, ids: Ids) -> bool:
        return self._stop is not None and self._stop in self.release.decode(ids).lstrip()

    def _response(self, ids: Ids, cap: int) -> Response:
        """A thought that the chat template opened is part of the response, from its mark on."""
        text = self.release.decode(ids).lstrip()
        if self._chat and self.release.causal:
            text = self._chat.opened_thought + text
        if self._stop and self._stop in text:
            return Response(text.partition(self._stop)[0])
        return Response(text, cut_short=len(ids) == cap)
