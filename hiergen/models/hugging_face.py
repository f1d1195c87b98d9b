"""A Hugging Face model, asked through prompts and in text as people write it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from hiergen import devices
from hiergen.activations import AttentionMap, States
from hiergen.errors import InputError
from hiergen.eval.prompting.prompts import Prompts
from hiergen.grammars.trees import Tokens
from hiergen.huggingface import activations
from hiergen.huggingface.batches import Ids
from hiergen.huggingface.causal import Causal
from hiergen.huggingface.encoder_decoder import EncoderDecoder
from hiergen.huggingface.loading import Release
from hiergen.models.model import Model, Response
from hiergen.options.evaluation import EvaluationOptions
from hiergen.preprocess.readers.markers import marker_meaning, split_edge
from hiergen.preprocess.rows import Row
from hiergen.records import Json

# By default a response may have twice the tokens of its sentence, and so many more.
BARE_MARGIN = 20
CHAT_MARGIN = 256  # where the model may say more than its answer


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
        self.is_language_model = release.causal
        self.device = devices.device_for(options.device)

    @cached_property
    def _runner(self) -> Causal | EncoderDecoder:
        """The weights are read only here, after the input has been checked."""
        network = self.release.network(self.device, self.options.precision)
        kind = Causal if self.release.causal else EncoderDecoder
        return kind(network, self.release.tokenizer, self.options.batch_size)

    @cached_property
    def _chats(self) -> bool:
        return self.options.chat and bool(self.release.tokenizer.chat_template)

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
        """In a chat, all of the prompt is the user's one turn."""
        text = self.prompts.of(row) if self.prompts else self._text(row.source)
        if not self._chats:
            return text.rstrip()
        turns = [{"role": "user", "content": text}]
        tokenizer = self.release.tokenizer
        return tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)

    def check(self, row: Row, candidates: Sequence[Tokens] = (), alone: bool = False) -> None:
        if candidates:
            self._encode_choice(row, candidates, alone)
        else:
            self._encode_request(row)

    def decode(self, rows: Sequence[Row]) -> list[Response]:
        responses = {}
        for indices, opening in self._by_exemplars(rows, alone=False):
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
        for indices, opening in self._by_exemplars(rows, alone):
            choices = [self._encode_choice(rows[i], candidates[i], alone) for i in indices]
            contexts, outputs = zip(*choices, strict=True)
            with devices.using_threads(self.options.threads):
                found = self._runner.log_probabilities(contexts, outputs, opening)
            figures.update(zip(indices, found, strict=True))
        return [figures[index] for index in range(len(rows))]

    def row_states(self, rows: Sequence[Row]) -> list[States]:
        """The model reads each sentence alone, with no prompt."""
        texts = [self._text(row.source) for row in rows]
        for text in texts:
            self._room_after(self.release.encode(text, True), needed=0)
        network, tokenizer = self._runner.network, self.release.tokenizer
        with devices.using_threads(self.options.threads):
            return [activations.word_states(network, tokenizer, text) for text in texts]

    def attention_maps(self, row: Row) -> list[AttentionMap]:
        context, cap = self._encode_request(row)
        (written,) = self._runner.continuations([context], [cap], [], self._has_ended)
        network = self._runner.network
        network.set_attn_implementation("eager")  # the other implementations keep no weights
        return activations.attention_maps(network, self.release.tokenizer, context, written)

    def facts(self) -> Json:
        return {
            "device": devices.device_name(self.device),
            "precision": "bf16" if self.options.precision == "bf16" else "fp32",
            "parameters": sum(weight.numel() for weight in self._runner.network.parameters()),
        }

    def _text(self, words: Tokens) -> str:
        return self.prompts.text(words) if self.prompts else " ".join(words)

    def _encode_prompt(self, text: str) -> Ids:
        """A chat template writes the start token itself. Otherwise the tokeniser adds it."""
        return self.release.encode(text, framed=not self._chats)

    def _encode_request(self, row: Row) -> tuple[Ids, int]:
        """Return the tokens of a row's prompt, and the most tokens that may follow them."""
        context = self._encode_prompt(self.prompt(row))
        if not context:
            raise InputError("a sentence needs at least one word")
        source_length = len(self.release.encode(self._text(row.source), False))
        target_length = len(self.release.encode(self._text(row.target), False))
        margin = CHAT_MARGIN if self._chats or self.options.prompt else BARE_MARGIN
        cap = self.options.max_new_tokens or 2 * max(source_length, target_length) + margin
        return context, min(cap, self._room_after(context, needed=max(target_length, 1)))

    def _encode_choice(
        self, row: Row, candidates: Sequence[Tokens], alone: bool
    ) -> tuple[Ids, list[Ids]]:
        """Return the tokens before the candidates, and those of each candidate."""
        texts = [self._text(words) for words in candidates]
        if alone:
            context = [self._start_token()]
            outputs = [self.release.encode(text, False) for text in texts]
        else:
            context, outputs = self._encode_answers(self.prompt(row), texts)
        if not (context and all(outputs)):
            raise InputError("a source and an output each need at least one word")
        self._room_after(context, needed=max(map(len, outputs)))
        return context, outputs

    def _encode_answers(self, prompt: str, answers: Sequence[str]) -> tuple[Ids, list[Ids]]:
        """Part a prompt's tokens from its answers' where lm-evaluation-harness parts them."""
        gap = self.prompts.gap if self.prompts else " "
        if self._chats:
            gap = ""
        context = self._encode_prompt(prompt.rstrip())
        if not self.release.causal:
            return context, [self.release.encode(gap + answer, False) for answer in answers]
        wholes = [self._encode_prompt(prompt + gap + answer) for answer in answers]
        return context, [whole[len(context) :] for whole in wholes]

    def _start_token(self) -> int:
        """Return the token that a sentence follows when it stands alone."""
        tokenizer = self.release.tokenizer
        for token in (tokenizer.bos_token_id, tokenizer.eos_token_id):
            if token is not None:
                return token
        raise InputError("has no start token for a sentence to follow", self.name)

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

    def _by_exemplars(self, rows: Sequence[Row], alone: bool) -> Iterator[tuple[list[int], Ids]]:
        """Group the rows that have the same exemplars, with the tokens that their prompts open with."""
        for transformed in sorted({row.transformed for row in rows}):
            indices = [index for index, row in enumerate(rows) if row.transformed == transformed]
            empty_prompt = "" if alone else self.prompt(Row((), (), transformed))
            yield indices, self._encode_prompt(empty_prompt)

    @property
    def _stop(self) -> str | None:
        """The text that ends an answer. A chat model or an encoder-decoder ends its own."""
        if self._chats or not self.release.causal:
            return None
        return self.prompts.stop if self.prompts else "\n"

    def _has_ended(self, ids: Ids) -> bool:
        return self._stop is not None and self._stop in self.release.decode(ids).lstrip()

    def _response(self, ids: Ids, cap: int) -> Response:
        text = self.release.decode(ids).lstrip()
        if self._stop and self._stop in text:
            return Response(text.partition(self._stop)[0])
        return Response(text, cut_short=len(ids) == cap)
