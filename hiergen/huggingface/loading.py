"""Find a Hugging Face model and say what it is. Its weights are read only when they are needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.models.auto import modeling_auto

from hiergen import files
from hiergen.errors import InputError, did_you_mean
from hiergen.huggingface.batches import Ids

# The names under which a model's configuration may state how many tokens it reads.
CONTEXT_SETTINGS = ("max_position_embeddings", "n_positions", "n_ctx", "max_seq_len")
UNLIMITED = 10**9
POPULAR_MODELS = ("openai-community/gpt2", "distilbert/distilgpt2", "google/flan-t5-small")
NOT_AVAILABLE_STATUSES = {401, 403, 404}
NETWORK_ERROR_NAMES = ("Connect", "Timeout", "Offline", "LocalEntryNotFound")  # parts of them


class Release:
    """A model as it is published: its configuration, its tokeniser and its weights.

    `name` is a folder, or a name on the Hugging Face hub. A model that cannot write text is refused.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = Path(name).expanduser()
        looks_local = not name or name.startswith((".", "/", "~")) or self.folder.exists()
        if looks_local and not (self.folder / "config.json").is_file():
            raise self.refusal("is not a model's folder: it has no config.json")
        self.config = self._load(AutoConfig)
        self.causal = not self.config.is_encoder_decoder
        self._require_text_generation()

    def refusal(self, cause: str) -> InputError:
        """Return the error that refuses this model for this cause."""
        return InputError(cause, f"hf:{self.name}")

    def _require_text_generation(self) -> None:
        model_type = self.config.model_type
        is_masked = model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        if self.causal and is_masked and not getattr(self.config, "is_decoder", False):
            raise self.refusal(
                "is a masked language model, which gives no probability to a whole sentence; "
                "name a causal or an encoder-decoder model"
            )
        if self.causal:
            generating_types = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        else:
            generating_types = modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
        if model_type not in generating_types:
            raise self.refusal(f"is a {model_type} model, which writes no text from text")

    def _load(self, auto_class: Any, **settings: Any) -> Any:
        """Load a part of the model with one of transformers' Auto classes, running none of its code."""
        location = str(self.folder) if self.folder.is_dir() else self.name
        with self._explaining_errors():
            return auto_class.from_pretrained(location, trust_remote_code=False, **settings)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn any failure to fetch or read the model into a message that says what to do."""
        transformers.logging.disable_progress_bar()
        try:
            yield
        except Exception as error:  # each library under transformers has kinds of its own
            raise self.refusal(_explain(error, self.name)) from None

    @cached_property
    def revision(self) -> str:
        """The hub's commit, or the hash of a folder's files."""
        if self.folder.is_dir():
            paths = sorted(path for path in self.folder.glob("[!.]*") if path.is_file())
            return files.fingerprint([files.digest(path) for path in paths])
        with self._explaining_errors():
            config_file = Path(transformers.utils.cached_file(self.name, "config.json"))
        return config_file.parent.name[:12]  # the hub's cache names each folder for its commit

    @cached_property
    def tokenizer(self) -> Any:
        """The tokeniser that is published with the model."""
        tokenizer = self._load(AutoTokenizer)
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # transformers makes an empty one
            raise self.refusal("has no tokeniser; save one beside the model")
        return tokenizer

    @cached_property
    def context(self) -> int:
        """The most tokens that it reads at once."""
        config = self.config.get_text_config() if self.causal else self.config
        for setting in CONTEXT_SETTINGS:
            limit = getattr(config, setting, None)
            if limit is not None and limit > 0:
                return int(min(limit, UNLIMITED))
        return int(min(self.tokenizer.model_max_length, UNLIMITED))

    def encode(self, text: str, framed: bool) -> Ids:
        """Return the text's tokens, or refuse a text that the tokeniser cannot spell.

        If `framed`, they have the tokeniser's own start and end tokens. But a causal model's text
        is to be continued, so it gets no end token.
        """
        tokenizer = self.tokenizer
        ids = tokenizer(text, add_special_tokens=framed, verbose=False)["input_ids"]
        if tokenizer.unk_token_id in ids and tokenizer.unk_token not in text:
            word = self._first_unknown_word(text)
            raise InputError(f'the tokeniser of hf:{self.name} cannot spell "{word}"')
        has_end_token = len(ids) > 1 and ids[-1] == tokenizer.eos_token_id
        if framed and self.causal and has_end_token and not text.endswith(tokenizer.eos_token):
            return ids[:-1]
        return ids

    def _first_unknown_word(self, text: str) -> str:
        """Return the first word that the tokeniser cannot spell, or the text if each alone will do."""
        for word in text.split():
            ids = self.tokenizer(word, add_special_tokens=False)["input_ids"]
            if self.tokenizer.unk_token_id in ids:
                return word
        return text

    def decode(self, ids: Ids) -> str:
        """Return the text that the tokens spell.

        A stray <unk> or sentinel stays in, so that it cannot pass for a right answer.
        """
        vocabulary_size = len(self.tokenizer)
        spelled = [token for token in ids if token < vocabulary_size]
        text = self.tokenizer.decode(spelled, clean_up_tokenization_spaces=False)
        beyond_vocabulary = ["<unk>" for token in ids if token >= vocabulary_size]
        return " ".join([text, *beyond_vocabulary])

    def network(self, device: str, precision: str, **settings: Any) -> Any:
        """Load the model, in evaluation mode. It is refused if any of its weights are missing."""
        auto_class = AutoModelForCausalLM if self.causal else AutoModelForSeq2SeqLM
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        network, report = self._load(auto_class, dtype=dtype, output_loading_info=True, **settings)
        if report["missing_keys"]:
            example = min(report["missing_keys"])
            raise self.refusal(f"lacks weights that would be left random, such as {example}")
        return network.to(device).eval()


def _explain(error: BaseException, name: str) -> str:
    """Say why the model of this name could not be loaded, going by the error and its causes."""
    errors = _with_causes(error)
    error_names = " ".join(type(cause).__name__ for cause in errors)
    statuses = {_http_status(cause) for cause in errors}
    if statuses & NOT_AVAILABLE_STATUSES or "HFValidationError" in error_names:
        hint = did_you_mean(name, POPULAR_MODELS)
        return f"is no folder, and no model that the Hugging Face hub lets you download{hint}"
    if any(part in error_names for part in NETWORK_ERROR_NAMES):
        return (
            "is not in the cache, and the Hugging Face hub cannot be reached; "
            "download it where there is a network, and name its folder"
        )
    if "trust_remote_code" in str(error):
        return "needs code from its own repository, which hiergen never runs"
    message_lines = str(error).strip().splitlines()
    return f"cannot be loaded: {message_lines[0] if message_lines else error_names}"


def _with_causes(error: BaseException | None) -> list[BaseException]:
    """Return the error, the one that led to it, and so on back to the first."""
    errors: list[BaseException] = []
    while error is not None and error not in errors:
        errors.append(error)
        error = error.__cause__ or error.__context__
    return errors


def _http_status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    return getattr(response, "status_code", None)
