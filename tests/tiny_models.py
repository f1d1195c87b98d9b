"""Random Hugging Face models with a byte-level tokeniser, small enough to build in a test."""

import tokenizers
import torch
import transformers

END = "<|endoftext|>"
CHAT = "<s>{% for m in messages %}<{{ m.role }}>{{ m.content }}\n{% endfor %}<assistant>{{ '\n' }}"
LAYERS = {"hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.5}
ATTENDING = LAYERS | {"num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 32}
CONFIGS = {
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 400, "initializer_range": 0.5},
    "llama": ATTENDING,  # with a start token, and a chat template
    "mistral": ATTENDING | {"sliding_window": 24},
    "mamba": LAYERS | {"state_size": 4},
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2},
    "bert": LAYERS | {"num_attention_heads": 2},
}


def tokenizer_for(kind, texts):
    inner = tokenizers.ByteLevelBPETokenizer()
    inner.train_from_iterator(texts, 600, 1, False, special_tokens=[END, "<s>", "<pad>"])
    if frame := {"llama": "<s> $A", "t5": f"$A {END}"}.get(kind):
        inner._tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            frame, special_tokens=[(END, 0), ("<s>", 1)]
        )
    own = {"llama": {"bos_token": "<s>", "chat_template": CHAT}, "t5": {"pad_token": "<pad>"}}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner._tokenizer, eos_token=END, **own.get(kind, {})
    )


def saved(kind, folder, texts, seed=0):
    """The model's name. Its own generation settings would spoil greedy decoding."""
    tokenizer = tokenizer_for(kind, texts)
    ids = {"bos_token_id": 1, "eos_token_id": 0, "pad_token_id": 2, "decoder_start_token_id": 2}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), **ids, **CONFIGS[kind]
    )
    auto = {"t5": "AutoModelForSeq2SeqLM", "bert": "AutoModelForMaskedLM"}
    torch.manual_seed(seed)
    model = getattr(transformers, auto.get(kind, "AutoModelForCausalLM")).from_config(config)
    if kind != "bert":
        model.generation_config.no_repeat_ngram_size = 1
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return f"hf:{folder}"
