"""Converts SmolLM2 or SmolLM3 from BF16 safetensors to an F16 GGUF.

usage: to_gguf.py MODEL_DIR CHAT_TEMPLATE OUTPUT
"""

import json
import struct
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Json = dict[str, Any]

# What llama.cpp calls the way in which each architecture splits text.
PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}


def add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    heads = config["num_attention_heads"]
    writer.add_name("SmolLM")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)


def add_tokenizer(writer: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = [gguf.TokenType.NORMAL] * len(vocabulary)
    for token in added:
        kinds[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_tensors(writer: gguf.GGUFWriter, config: Json, weights: Path) -> None:
    raw = np.memmap(weights, dtype=np.uint8, mode="r")
    data_start = 8 + struct.unpack("<Q", bytes(raw[:8]))[0]
    header = json.loads(bytes(raw[8:data_start]))
    header.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, meta in header.items():
        target = names.get_name(name, try_suffixes=(".weight",))
        if meta["dtype"] != "BF16" or target is None:
            sys.exit(f"{name} is not a BF16 tensor of a Llama model")
        start, end = (data_start + offset for offset in meta["data_offsets"])
        tensor = (raw[start:end].view(np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(meta["shape"])
        if heads := rotary.get(name.split(".")[-2]):
            # llama.cpp interleaves the two halves of each head's rotary pairs.
            tensor = tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(target, np.asarray(tensor if tensor.ndim == 1 else tensor.astype(np.float16)))


def convert(source: Path, template: Path, output: Path) -> None:
    config = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(output, config["model_type"], use_temp_file=True)
    add_shape(writer, config)
    add_tokenizer(writer, config, json.loads((source / "tokenizer.json").read_text()))
    writer.add_sampling_temp(0.0)  # with any randomness, it often picks the wrong tool
    writer.add_chat_template(template.read_text())
    for weights in sorted(source.glob("*.safetensors")):
        add_tensors(writer, config, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:4]))
