"""What a chat model sees around a prompt: its template's text, up to where the model answers."""

from datetime import datetime
from functools import cached_property

from jinja2 import TemplateError

from hiergen.eval.predictions.reasoning import (
    END_OF_THOUGHT,
    START_OF_THOUGHT,
    closing_mark,
    open_thought,
)
from hiergen.huggingface.loading import Release

# Some templates print today's date. This is the one that Llama 3's print when they have no clock.
TODAY = datetime(2024, 7, 26)
DATE_CODES = "aAbBdHIjmMpSyY"  # those of strftime
PLACEHOLDER = "HiergenPlaceholder"  # shows where a template puts a turn's text


def _stopped_clock() -> str:
    """Return a Jinja macro that takes the place of transformers' `strftime_now`, and tells `TODAY`.

    It must be written in Jinja, since transformers hands a template no function of its caller's.
    """
    values = {f"%{code}": TODAY.strftime(f"%{code}") for code in DATE_CODES}
    filters = "".join(f"|replace('{code}', '{value}')" for code, value in values.items())
    return "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}\n"


class Chat:
    """A model's chat template, applied to a conversation in which the user speaks once."""

    def __init__(self, release: Release) -> None:
        self.release = release
        self.template: str = release.tokenizer.get_chat_template()

    @cached_property
    def has_thoughts(self) -> bool:
        """Whether the template knows of thoughts, as that of a reasoning model does."""
        return bool(START_OF_THOUGHT.search(self.template) or END_OF_THOUGHT.search(self.template))

    def request(self, prompt: str) -> str:
        """Return the text after which the model writes its response to the prompt."""
        return self._render([{"role": "user", "content": prompt}], add_generation_prompt=True)

    @cached_property
    def opened_thought(self) -> str:
        """The start of a thought with which every request ends, such as "<think>", or else ""."""
        _, _, after_prompt = self.request(PLACEHOLDER).rpartition(PLACEHOLDER)
        return open_thought(after_prompt)

    def before_answer(self, prompt: str) -> str:
        """Return all the text that stands before an answer that is given without any thought.

        The assistant's turn may add to the request: Mistral's adds a space, Qwen3's an empty
        thought, and gpt-oss's a channel. A turn that does not continue the request, as R1's, shows
        only how earlier turns are recalled, so there the request stands.
        """
        request = self.request(prompt)
        turns = [
            {"role": "user", "content": prompt},
            {"role": "assistant", "content": PLACEHOLDER},
        ]
        conversation = self._render(turns, add_generation_prompt=False)
        before_turn_text, _, _ = conversation.rpartition(PLACEHOLDER)
        text = before_turn_text if before_turn_text.startswith(request) else request
        return text + self._end_of_thought(self.opened_thought + text.removeprefix(request))

    def _end_of_thought(self, start_of_turn: str) -> str:
        """Return what closes the thought that is open in the assistant's turn, if one is."""
        thought = open_thought(start_of_turn)
        if not thought:
            return ""
        mark = closing_mark(thought)
        if mark is None:
            raise self.release.refusal(
                f'has a chat template that opens a thought with "{thought.strip()}" and never '
                "closes it, so no answer can follow; ask it --by decoding, or with --no-chat"
            )
        if thought.endswith("\n"):
            return f"\n{mark}\n\n"  # as R1 and Qwen3 write an empty thought
        return mark

    def _render(self, turns: list[dict[str, str]], add_generation_prompt: bool) -> str:
        try:
            return self.release.tokenizer.apply_chat_template(
                turns,
                tokenize=False,
                add_generation_prompt=add_generation_prompt,
                chat_template=_stopped_clock() + self.template,
            )
        except TemplateError as error:
            cause = f"has a chat template that fails ({error}); ask it with --no-chat"
            raise self.release.refusal(cause) from None
