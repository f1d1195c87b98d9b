"""Find a Hugging Face model and say what it is. Its weights are read only when they are needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from hiergen import files
from hiergen.errors import InputError, did_you_mean

Ids = list[int]
CONTEXT_NAMES = ("max_position_embeddings", "n_positions", "n_ctx", "max_seq_len")
UNLIMITED = 10**9
USUAL = ("openai-community/gpt2", "distilbert/distilgpt2", "google/flan-t5-small")


class Release:
    """A model as it is published: its configuration, its tokeniser and its weights."""

    def __init__(self, name: str) -> None:
        self.name, self.folder = name, Path(name).expanduser()
        self.place = str(self.folder) if self.folder.is_dir() else name
        looks_local = not name or name.startswith((".", "/", "~")) or self.folder.exists()
        if looks_local and not (self.folder / "config.json").is_file():
            raise InputError("is not a model's folder: it has no config.json", f"hf:{name}")
        self.config = self._load("AutoConfig")
        kind, self.causal = self.config.model_type, not self.config.is_encoder_decoder
        masked = kind in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        if self.causal and masked and not getattr(self.config, "is_decoder", False):
            cause = "is a masked language model, which gives no probability to a whole sentence"
            raise InputError(f"{cause}; name a causal or an encoder-decoder model", f"hf:{name}")
        known = (
            modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
            if self.causal
            else modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
        )
        if kind not in known:
            raise InputError(f"is a {kind} model, which writes no text from text", f"hf:{name}")

    def _load(self, kind: str, **settings: Any) -> Any:
        with self._explaining():
            loader = getattr(transformers, kind)
            return loader.from_pretrained(self.place, trust_remote_code=False, **settings)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        transformers.logging.disable_progress_bar()
        try:
            yield
        except Exception as error:  # each library under transformers has kinds of its own
            raise InputError(self._cause(error), f"hf:{self.name}") from None

    def _cause(self, error: BaseException) -> str:
        chain = [error]
        while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
            chain.append(earlier)
        statuses = {getattr(getattr(e, "response", None), "status_code", None) for e in chain}
        kinds = " ".join(type(e).__name__ for e in chain)
        if statuses & {401, 403, 404} or "HFValidationError" in kinds:
            unknown = "is no folder, and no model that the Hugging Face hub lets you download"
            return unknown + did_you_mean(self.name, USUAL)
        if any(sign in kinds for sign in ("Connect", "Timeout", "Offline", "LocalEntryNotFound")):
            return (
                "is not in the cache, and the Hugging Face hub cannot be reached; "
                "download it where there is a network, and name its folder"
            )
        if "trust_remote_code" in str(error):
            return "needs code from its own repository, which hiergen never runs"
        return f"cannot be loaded: {(str(error).strip().splitlines() or [kinds])[0]}"

    @cached_property
    def revision(self) -> str:
        """The hub's commit, or the hash of a folder's files."""
        if self.folder.is_dir():
            own = sorted(path for path in self.folder.glob("[!.]*") if path.is_file())
            return files.fingerprint(list(map(files.digest, own)))
        with self._explaining():
            return Path(transformers.utils.cached_file(self.name, "config.json")).parent.name[:12]

    @cached_property
    def tokenizer(self) -> Any:
        tokenizer = self._load("AutoTokenizer")
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # transformers makes an empty one
            raise InputError("has no tokeniser; save one beside the model", f"hf:{self.name}")
        return tokenizer

    @cached_property
    def context(self) -> int:
        """The most tokens that it reads at once."""
        config = self.config.get_text_config() if self.causal else self.config
        named = (getattr(config, name, None) for name in CONTEXT_NAMES)
        stated = next((n for n in named if n and n > 0), self.tokenizer.model_max_length)
        return int(min(stated, UNLIMITED))

    def encode(self, text: str, framed: bool) -> Ids:
        """`framed` by the tokeniser's own start and end tokens; but a causal model's text goes on."""
        tokenizer = self.tokenizer
        ids = tokenizer(text, add_special_tokens=framed, verbose=False)["input_ids"]
        if tokenizer.unk_token_id in ids and tokenizer.unk_token not in text:
            pieces = (tokenizer(word, add_special_tokens=False) for word in text.split())
            lost = [tokenizer.unk_token_id in piece["input_ids"] for piece in pieces]
            word = text.split()[lost.index(True)] if any(lost) else text
            raise InputError(f'the tokeniser of hf:{self.name} cannot spell "{word}"')
        ended = framed and self.causal and ids[1:][-1:] == [tokenizer.eos_token_id]
        return ids[:-1] if ended and not text.endswith(tokenizer.eos_token) else ids

    def decode(self, ids: Ids) -> str:
        """A stray <unk> or sentinel stays in, so that it cannot pass for a right answer."""
        spelled = [i for i in ids if i < len(self.tokenizer)]
        text = self.tokenizer.decode(spelled, clean_up_tokenization_spaces=False)
        return text + " <unk>" * (len(ids) - len(spelled))

    def network(self, device: str, precision: str, **settings: Any) -> Any:
        kind = "AutoModelForCausalLM" if self.causal else "AutoModelForSeq2SeqLM"
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        network, loading = self._load(kind, dtype=dtype, output_loading_info=True, **settings)
        if missing := sorted(loading["missing_keys"]):
            cause = f"lacks weights that would be left random, such as {missing[0]}"
            raise InputError(cause, f"hf:{self.name}")
        return network.to(device).eval()


def end_tokens(network: Any, tokenizer: Any) -> set[int]:
    """A chat model may end its turn with another token than its tokeniser's last."""
    own = getattr(network.generation_config, "eos_token_id", None)
    return {tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])} - {None}
