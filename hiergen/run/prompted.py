"""A Hugging Face model to ask, through prompts and in text as people write it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from hiergen import devices
from hiergen.activations import AttentionMap, States
from hiergen.errors import InputError
from hiergen.eval.prompting.prompts import Prompts, wording
from hiergen.grammars.catalog import TaskLike
from hiergen.grammars.language import SENTENCES
from hiergen.grammars.trees import Tokens
from hiergen.huggingface import activations
from hiergen.huggingface.causal import Causal
from hiergen.huggingface.encoder_decoder import EncoderDecoder
from hiergen.huggingface.loading import Ids, Release
from hiergen.options.asking import ACCEPTABILITY, DECODING, HUB, AskOptions
from hiergen.options.data import DataOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.kinds import configure
from hiergen.preprocess.readers.markers import marker_meaning, split_edge
from hiergen.preprocess.rows import Row
from hiergen.provenance import PRETRAINED, ModelStage
from hiergen.records import Json
from hiergen.run.askable import Askable, Response, Texts, listed

MARGIN, TALK = 20, 256  # tokens beyond twice a sentence's: for a bare answer, and for one with more


class Prompted(Askable):
    """Without a task there is no prompt: a source is given to the model as it stands."""

    chunk = 128

    def __init__(self, name: str, options: AskOptions, task: TaskLike | None = None) -> None:
        self.name, self.options = name, options
        self.device = devices.device_for(options.device)
        self.release, self.prompts = Release(name.removeprefix(HUB)), None
        if task is not None:
            configured = configure(task, DataOptions())
            self.prompts = Prompts(configured, configured.setup, options)

    @cached_property
    def _network(self) -> Causal | EncoderDecoder:
        release, options = self.release, self.options
        network = release.network(self.device, options.precision)
        kind = Causal if release.causal else EncoderDecoder
        return kind(network, release.tokenizer, options.batch_size)

    @cached_property
    def _chats(self) -> bool:
        return self.options.chat and bool(self.release.tokenizer.chat_template)

    def _shown(self, prompt: str) -> str:
        """In a chat, all of the prompt is the user's one turn."""
        if not self._chats:
            return prompt.rstrip()
        turn = [{"role": "user", "content": prompt}]
        return self.release.tokenizer.apply_chat_template(
            turn, tokenize=False, add_generation_prompt=True
        )

    def _context(self, prompt: str) -> Ids:
        if not (ids := self.release.encode(self._shown(prompt), framed=not self._chats)):
            raise InputError("a sentence needs at least one word")
        return ids

    def _split(self, prompt: str | None, outputs: Sequence[str]) -> tuple[Ids, list[Ids]]:
        """A prompt's tokens and its outputs', parted as lm-evaluation-harness parts them."""
        release, tokenizer = self.release, self.release.tokenizer
        gap = "" if self._chats else self.prompts.gap if self.prompts else " "
        if prompt is None:
            start = (
                tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
            )
            if start is None:
                raise InputError("has no start token for a sentence to follow", self.name)
            context, own = [start], [release.encode(text, False) for text in outputs]
        else:
            shown, framed = self._shown(prompt), not self._chats
            context = release.encode(shown.rstrip(), framed)
            own = [
                release.encode(shown + gap + text, framed)[len(context) :]
                if release.causal
                else release.encode(gap + text, False)
                for text in outputs
            ]
        if not (context and all(own)):
            raise InputError("a source and an output each need at least one word")
        self._room(context, max(map(len, own)))
        return context, own

    def _room(self, context: Ids, needed: int) -> int:
        """How many tokens an answer may have."""
        most = self.release.context
        room = most - (len(context) if self.release.causal else 1)
        if len(context) > most or room < needed:
            raise InputError(
                f"the prompt has {len(context):,} tokens and its answer {needed:,}, and the context "
                f"of {self.name} holds {most:,}" + "; use fewer --shots" * bool(self.options.shots)
            )
        return room

    @property
    def _stop(self) -> str | None:
        """An encoder-decoder or a chat model says itself where its answer ends."""
        if self._chats or not self.release.causal:
            return None
        return self.prompts.stop if self.prompts else "\n"

    def _request(self, row: Row) -> tuple[Ids, int]:
        """The context, and the most tokens that may follow it."""
        context = self._context(self._prompt(row))
        source, target = (len(self.release.encode(self._text(side), False)) for side in row[:2])
        talks = self._chats or self.options.prompt
        usual = 2 * max(source, target) + (TALK if talks else MARGIN)
        return context, min(self.options.max_new_tokens or usual, self._room(context, target or 1))

    def _text(self, words: Tokens) -> str:
        return self.prompts.text(words) if self.prompts else " ".join(words)

    def _prompt(self, row: Row) -> str:
        return self.prompts.of(row) if self.prompts else self._text(row.source)

    def _words(self, text: str) -> Tokens:
        return tuple(text.split()) if self.prompts else (text,)

    def _row(self, sentence: str) -> Row:
        """With a task, the marker may stand at either end."""
        if not sentence.strip():
            raise InputError("a sentence needs at least one word")
        if not self.prompts or self.prompts.setup != SENTENCES:
            return Row(self._words(sentence), ())
        markers, words = self.prompts.task.markers, self.prompts.task.grammar.words
        for end in (-1, 0):
            edge, rest = split_edge(sentence, end, markers)
            if (meaning := marker_meaning(edge, markers, words)) is not None:
                return Row(self._words(rest), (), meaning)
        return Row(self._words(sentence), ())

    def _kinds(self, rows: Sequence[Row], alone: bool) -> Iterator[tuple[list[int], Ids]]:
        """The rows that have the same exemplars, and the tokens that their prompts open with."""
        for transformed in sorted({row.transformed for row in rows}):
            blank = "" if alone else self._shown(self._prompt(Row((), (), transformed)))
            opening = self.release.encode(blank, framed=not self._chats)
            yield [at for at, row in enumerate(rows) if row.transformed == transformed], opening

    def predict(self, sentences: Texts) -> list[str]:
        return [
            found.text.strip() for found in self.respond(list(map(self._row, listed(sentences))))
        ]

    def _log_probabilities(self, sources: list[str] | None, outputs: list[str]) -> list[float]:
        rows = [Row((), ())] * len(outputs) if sources is None else list(map(self._row, sources))
        own = [[self._words(text)] for text in outputs]
        return [figure for (figure,) in self._weigh(rows, own, sources is None)]

    def states(self, sentences: Texts) -> list[States]:
        """Of the sentence alone, with no prompt."""
        texts = [self._text(self._row(sentence).source) for sentence in listed(sentences)]
        for text in texts:
            self._room(self.release.encode(text, True), 0)
        with devices.working(self.options.threads):
            network, tokenizer = self._network.network, self.release.tokenizer
            return [activations.word_states(network, tokenizer, text) for text in texts]

    def attention_maps(self, sentence: str) -> list[AttentionMap]:
        context, cap = self._request(self._row(sentence))
        (written,) = self._network.continuations([context], [cap], [], self._has_ended)
        self._network.network.set_attn_implementation("eager")  # the others keep no weights
        return activations.attention_maps(
            self._network.network, self.release.tokenizer, context, written
        )

    def check_sentence(self, sentence: str) -> None:
        self._request(self._row(sentence))

    @property
    def is_language_model(self) -> bool:
        return self.release.causal

    @property
    def weights(self) -> str:
        return self.release.revision

    @property
    def stage(self) -> ModelStage:
        folder = self.release.folder
        name = HUB + folder.resolve().name if folder.is_dir() else self.name
        own: Json = {"recipe": PRETRAINED, "seed": self.options.seed, "options": {}}
        return ModelStage(arch=name, **own, settings={"weights": self.weights})

    def facts(self) -> Json:
        return {
            "device": devices.device_name(self.device),
            "precision": "bf16" if self.options.precision == "bf16" else "fp32",
            "parameters": sum(weight.numel() for weight in self._network.network.parameters()),
        }

    def face(self, corpora: dict[str, Corpus]) -> tuple[dict[str, Corpus], list[str]]:
        first = next(iter(corpora.values()))
        self.prompts = Prompts(first.task, first.setup, self.options, list(corpora.values()))
        self.prompts.exemplars(True)  # if there are too few, no row is to blame
        return corpora, []

    def wording(self, task: ConfiguredTask[Any], setup: str) -> str | None:
        return None if self.options.by == ACCEPTABILITY else wording(task, setup, self.options)

    def prompt(self, row: Row) -> str | None:
        return None if self.options.by == ACCEPTABILITY else self._shown(self._prompt(row))

    def covers(self, row: Row) -> bool:
        return not self.prompts or self.prompts.covers(row)

    def check(self, row: Row, outputs: Sequence[Tokens]) -> None:
        if self.options.by == DECODING:
            self._request(row)
        else:
            prompt = None if self.options.by == ACCEPTABILITY else self._prompt(row)
            self._split(prompt, list(map(self._text, outputs)))

    def _has_ended(self, ids: Ids) -> bool:
        return self._stop is not None and self._stop in self.release.decode(ids).lstrip()

    def respond(self, rows: Sequence[Row]) -> list[Response]:
        responses = [Response("")] * len(rows)
        for places, opening in self._kinds(rows, False):
            contexts, caps = zip(*(self._request(rows[at]) for at in places), strict=True)
            with devices.working(self.options.threads):
                written = self._network.continuations(contexts, caps, opening, self._has_ended)
            for at, ids, cap in zip(places, written, caps, strict=True):
                text, ended = self.release.decode(ids).lstrip(), self._has_ended(ids)
                text = text.partition(self._stop)[0] if ended and self._stop else text
                responses[at] = Response(text, len(ids) == cap and not ended)
        return responses

    def weigh(self, rows: Sequence[Row], outputs: Sequence[Sequence[Tokens]]) -> list[list[float]]:
        return self._weigh(rows, outputs, self.options.by == ACCEPTABILITY)

    def _weigh(
        self, rows: Sequence[Row], outputs: Sequence[Sequence[Tokens]], alone: bool
    ) -> list[list[float]]:
        figures = dict[int, list[float]]()
        for places, opening in self._kinds(rows, alone):
            prompts = [None if alone else self._prompt(rows[at]) for at in places]
            texts = [list(map(self._text, outputs[at])) for at in places]
            contexts, own = zip(*map(self._split, prompts, texts), strict=True)
            with devices.working(self.options.threads):
                found = self._network.log_probabilities(contexts, own, opening)
            figures.update(zip(places, found, strict=True))
        return [figures[at] for at in range(len(rows))]
