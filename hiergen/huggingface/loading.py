"""Find a Hugging Face model and say what it is. Its weights are read only when they are needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
)
from transformers.models.auto import modeling_auto

from hiergen import files
from hiergen.errors import InputError, did_you_mean
from hiergen.huggingface.batches import Ids
from hiergen.options.evaluation import split_revision

# The names under which a model's configuration may state how many tokens it reads.
CONTEXT_SETTINGS = ("max_position_embeddings", "n_positions", "n_ctx", "max_seq_len")
# Those under which it may state how many tokens have an embedding, the most specific first.
SOURCE_VOCABULARY_SETTINGS = ("src_vocab_size", "vocab_size")
TARGET_VOCABULARY_SETTINGS = ("decoder_vocab_size", "vocab_size")
UNLIMITED = 10**9
POPULAR_MODELS = ("openai-community/gpt2", "distilbert/distilgpt2", "google/flan-t5-small")
NOT_AVAILABLE_STATUSES = {401, 403, 404}
NETWORK_ERROR_NAMES = ("Connect", "Timeout", "Offline", "LocalEntryNotFound")  # parts of them
READS_AHEAD = (
    "reads its text in both directions, so it gives no probability to a whole sentence; "
    "name a causal, a masked or an encoder-decoder model"
)


class Framed(NamedTuple):
    """A text's tokens, and the special tokens that the tokeniser puts around them."""

    before: Ids
    text: Ids
    after: Ids


class Release:
    """A model as it is published: its configuration, its tokeniser and its weights.

    `name` is a folder, or a name on the Hugging Face hub, which may end in @REVISION. A model that
    gives no probabilities to text is refused.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.repository, self.asked_revision = split_revision(name)
        self.folder = Path(self.repository).expanduser()
        looks_local = not name or name.startswith((".", "/", "~")) or self.folder.exists()
        if self.asked_revision == "":
            raise self.refusal("has no revision after its @")
        if self.asked_revision and self.folder.is_dir():
            raise self.refusal("is a folder, and only a model on the hub has revisions")
        if self.folder.is_dir() or not looks_local:
            self._refuse_adapter()
        if looks_local and not (self.folder / "config.json").is_file():
            raise self.refusal("is not a model's folder: it has no config.json")
        self.config = self._load(AutoConfig)
        self.masked = _is_masked(self.config)
        self.causal = not (self.config.is_encoder_decoder or self.masked)
        self._require_text_generation()

    def refusal(self, cause: str) -> InputError:
        """Return the error that refuses this model for this cause."""
        return InputError(cause, f"hf:{self.name}")

    @property
    def _location(self) -> str:
        return str(self.folder) if self.folder.is_dir() else self.repository

    def _refuse_adapter(self) -> None:
        """Refuse an adapter, which transformers applies or ignores as peft is installed or not."""
        with self._explaining_errors():
            adapter_file = transformers.utils.find_adapter_config_file(
                self._location, revision=self.asked_revision
            )
        if adapter_file:
            raise self.refusal(
                "is a PEFT adapter, and not a whole model; merge it into its base model with "
                "merge_and_unload(), save that with its tokeniser, and name the new folder"
            )

    def _require_text_generation(self) -> None:
        model_type = self.config.model_type
        if self.masked:
            return
        if model_type == "xlnet":  # transformers lists it among the causal models
            raise self.refusal(READS_AHEAD)
        if self.causal:
            generating_types = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        else:
            generating_types = modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
        if model_type not in generating_types:
            raise self.refusal(f"is a {model_type} model, which writes no text from text")

    def _load(self, auto_class: Any, **settings: Any) -> Any:
        """Load a part of the model with one of transformers' Auto classes, running none of its code."""
        with self._explaining_errors():
            return auto_class.from_pretrained(
                self._location, revision=self.asked_revision, trust_remote_code=False, **settings
            )

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn any failure to fetch or read the model into a message that says what to do."""
        transformers.logging.disable_progress_bar()
        try:
            yield
        except Exception as error:  # each library under transformers has kinds of its own
            raise self.refusal(_explain(error, self.repository, self.asked_revision)) from None

    @cached_property
    def revision(self) -> str:
        """The start of the hub's commit, or the hash of a folder's files."""
        if self.folder.is_dir():
            paths = sorted(path for path in self.folder.glob("[!.]*") if path.is_file())
            return files.fingerprint([files.digest(path) for path in paths])
        return self.commit[:12]

    @cached_property
    def commit(self) -> str:
        """The hub's commit, by which these very weights can be asked for again. A folder has none."""
        if self.folder.is_dir():
            return ""
        with self._explaining_errors():
            config_file = transformers.utils.cached_file(
                self.repository, "config.json", revision=self.asked_revision
            )
        return Path(config_file).parent.name  # the hub's cache names each folder for its commit

    @cached_property
    def tokenizer(self) -> Any:
        """The tokeniser that is published with the model."""
        tokenizer = self._load(AutoTokenizer)
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # transformers makes an empty one
            raise self.refusal("has no tokeniser; save one beside the model")
        if self.masked and tokenizer.mask_token_id is None:
            raise self.refusal("is a masked language model, but its tokeniser has no mask token")
        return tokenizer

    @property
    def has_chat_template(self) -> bool:
        """Whether its tokeniser says how a conversation is written."""
        return bool(self.tokenizer.chat_template)

    @cached_property
    def context(self) -> int:
        """The most tokens that it reads at once."""
        config = self.config.get_text_config() if self.causal else self.config
        for setting in CONTEXT_SETTINGS:
            limit = getattr(config, setting, None)
            if limit is not None and limit > 0:
                if self.masked:  # RoBERTa's count of positions includes two that no token can have
                    limit = min(limit, self.tokenizer.model_max_length)
                return int(min(limit, UNLIMITED))
        return int(min(self.tokenizer.model_max_length, UNLIMITED))

    def encode(self, text: str, framed: bool) -> Ids:
        """Return the text's tokens, or refuse a text that the model cannot read.

        If `framed`, they have the tokeniser's own start and end tokens. But a causal model's text
        is to be continued, so it gets no end token.
        """
        tokens = self._tokenize(text=text, add_special_tokens=framed)
        self._require_spelled(text, tokens.text)
        ids = tokens.before + tokens.text
        if not self.causal:
            ids += tokens.after
        self._require_embeddings(ids, SOURCE_VOCABULARY_SETTINGS)
        return ids

    def encode_target(self, text: str) -> Ids:
        """Return the labels that an encoder-decoder is trained on for this text, less the end token."""
        tokens = self._tokenize(text_target=text)
        self._require_spelled(text, tokens.text)
        ids = tokens.before + tokens.text
        self._require_embeddings(ids, TARGET_VOCABULARY_SETTINGS)
        return ids

    @cached_property
    def target_frame(self) -> Framed:
        """Any one target's tokens, which show what the tokeniser puts around every target."""
        return self._tokenize(text_target="a")

    @property
    def named_start_token(self) -> int | None:
        """The token that the tokeniser names as the start of a text, or else as its end."""
        start = self.tokenizer.bos_token_id
        return self.tokenizer.eos_token_id if start is None else start

    @cached_property
    def start_tokens(self) -> Ids:
        """What a sentence follows when it stands alone.

        That is what the tokeniser puts before any text, or if it puts nothing, its named start token.
        """
        ids = self._tokenize(text="a").before
        if not ids:
            if self.named_start_token is None:
                raise self.refusal("has no start token for a sentence to follow")
            ids = [self.named_start_token]
        self._require_embeddings(ids, SOURCE_VOCABULARY_SETTINGS, role="start token")
        return ids

    def _tokenize(self, **arguments: Any) -> Framed:
        """Call the tokeniser, and tell the tokens that it adds from those of the text."""
        encoding = self.tokenizer(**arguments, return_special_tokens_mask=True, verbose=False)
        ids = encoding["input_ids"]
        is_added = encoding["special_tokens_mask"]
        if all(is_added):
            return Framed([], [], [])
        start = is_added.index(0)
        end = len(ids) - is_added[::-1].index(0)
        return Framed(ids[:start], ids[start:end], ids[end:])

    def _require_spelled(self, text: str, ids: Ids) -> None:
        """Refuse a text whose tokens have the unknown token more often than the text itself has."""
        unknown = ids.count(self.tokenizer.unk_token_id)
        if unknown and unknown > text.count(self.tokenizer.unk_token):
            word = self._first_unknown_word(text)
            raise InputError(f'the tokeniser of hf:{self.name} cannot spell "{word}"')

    def _require_embeddings(self, ids: Ids, settings: tuple[str, ...], role: str = "token") -> None:
        """Refuse a token beyond the size that the configuration states under one of the `settings`."""
        config = self.config.get_text_config() if self.causal else self.config
        sizes = [getattr(config, setting, None) for setting in settings]
        size = next(filter(None, sizes), UNLIMITED)
        for token in ids:
            if token >= size:
                spelling = self.tokenizer.convert_ids_to_tokens(token)
                raise self.refusal(
                    f'has no embedding for its tokeniser\'s {role} "{spelling}"; '
                    "save the model with the tokeniser that it was trained with"
                )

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
        """Load the model, in evaluation mode.

        It is refused if any of its weights are missing, or if it only passes for causal.
        """
        auto_class = AutoModelForCausalLM if self.causal else AutoModelForSeq2SeqLM
        if self.masked:
            auto_class = AutoModelForMaskedLM
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        network, report = self._load(auto_class, dtype=dtype, output_loading_info=True, **settings)
        if report["missing_keys"]:
            example = min(report["missing_keys"])
            raise self.refusal(f"lacks weights that would be left random, such as {example}")
        network = network.to(device).eval()
        if self.causal and _reads_ahead(network):
            raise self.refusal(READS_AHEAD)
        return network


def _is_masked(config: Any) -> bool:
    """Whether this is a masked language model. BART and BERT-as-decoder are listed too, and are not."""
    is_listed = config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    return is_listed and not config.is_encoder_decoder and not getattr(config, "is_decoder", False)


@torch.no_grad()
def _reads_ahead(network: Any) -> bool:
    """Whether the predictions at a text's first tokens change with the tokens that follow them."""
    size = network.get_input_embeddings().weight.size(0)
    tokens = torch.tensor([[4, 5, 6, 7, 8, 9], [4, 5, 10, 11, 12, 13]], device=network.device)
    tokens = (tokens + size // 2) % size  # special tokens lie at the ends of a vocabulary
    output = network(input_ids=tokens, attention_mask=torch.ones_like(tokens), use_cache=False)
    first, second = output.logits[:, :2].float().nan_to_num(neginf=0)  # each (2, vocabulary)
    rounding = torch.finfo(network.dtype).eps ** 0.5 * first.abs().max()
    return bool((first - second).abs().max() > rounding)


def _explain(error: BaseException, name: str, revision: str | None) -> str:
    """Say why the model of this name could not be loaded, going by the error and its causes."""
    errors = _with_causes(error)
    error_names = " ".join(type(cause).__name__ for cause in errors)
    statuses = {_http_status(cause) for cause in errors}
    if revision and "RevisionNotFound" in error_names:
        return f'has no revision "{revision}" on the Hugging Face hub'
    if revision and statuses & NOT_AVAILABLE_STATUSES and "RepositoryNotFound" not in error_names:
        return f'has no revision "{revision}" that the Hugging Face hub lets you download'
    if statuses & NOT_AVAILABLE_STATUSES or "HFValidationError" in error_names:
        hint = did_you_mean(name, POPULAR_MODELS)
        return f"is no folder, and no model that the Hugging Face hub lets you download{hint}"
    if any(part in error_names for part in NETWORK_ERROR_NAMES):
        what = f'has no revision "{revision}"' if revision else "is not"
        return (
            f"{what} in the cache, and the Hugging Face hub cannot be reached; "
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
