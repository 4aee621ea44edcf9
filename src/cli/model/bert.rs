//! Converts an embedding model of the BERT family from its publisher's files to GGUF. Many such models have no
//! GGUF file from their publisher, and llama.cpp's own converter needs PyTorch.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use safetensors::SafeTensors;
use serde::Deserialize;
use serde_json::Value;

use super::gguf::Writer;
use super::weights::floats;

/// The files that describe a model, in the order in which `Description::parse` takes them.
pub const DESCRIPTION_FILES: [&str; 3] = ["config.json", "tokenizer.json", "1_Pooling/config.json"];

/// The publisher's name for each tensor, and llama.cpp's.
const EMBEDDINGS: [(&str, &str); 4] = [
    ("word_embeddings", "token_embd"),
    ("position_embeddings", "position_embd"),
    ("token_type_embeddings", "token_types"),
    ("LayerNorm", "token_embd_norm"),
];
const IN_A_LAYER: [(&str, &str); 8] = [
    ("attention.self.query", "attn_q"),
    ("attention.self.key", "attn_k"),
    ("attention.self.value", "attn_v"),
    ("attention.output.dense", "attn_output"),
    ("attention.output.LayerNorm", "attn_output_norm"),
    ("intermediate.dense", "ffn_up"),
    ("output.dense", "ffn_down"),
    ("output.LayerNorm", "layer_output_norm"),
];
/// llama.cpp's numbers for the types of token, and for the ways to pool.
const NORMAL: i32 = 1;
const UNKNOWN: i32 = 2;
const CONTROL: i32 = 3;
const POOL_MEAN: u32 = 1;
const POOL_FIRST: u32 = 2;

#[derive(Deserialize)]
struct Config {
    model_type: String,
    num_hidden_layers: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_attention_heads: u32,
    max_position_embeddings: u32,
    type_vocab_size: u32,
    vocab_size: usize,
    layer_norm_eps: f32,
}

#[derive(Deserialize)]
struct Tokenizer {
    model: Vocabulary,
    normalizer: Value,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Vocabulary {
    WordPiece { vocab: BTreeMap<String, usize> },
    Unigram { vocab: Vec<(String, f32)> },
}

pub struct Description {
    config: Config,
    tokenizer: Tokenizer,
    pooling: u32,
}

impl Description {
    pub fn parse([config, tokenizer, pooling]: &[Vec<u8>; 3]) -> Result<Self> {
        let kind = &serde_json::from_slice::<Value>(config).context("config.json")?["model_type"];
        ensure!(
            kind == "bert" || kind == "xlm-roberta",
            "only BERT and XLM-RoBERTa can be converted, not {kind}; name a GGUF file"
        );
        let pooling: Value = serde_json::from_slice(pooling).context("1_Pooling/config.json")?;
        Ok(Self {
            config: serde_json::from_slice(config).context("config.json")?,
            tokenizer: serde_json::from_slice(tokenizer).context("tokenizer.json")?,
            pooling: if pooling["pooling_mode_cls_token"] == true { POOL_FIRST } else { POOL_MEAN },
        })
    }

    pub fn convert(&self, weights: &[u8]) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        self.write_shape(&mut writer);
        self.write_tokenizer(&mut writer)?;
        let mut tensors = SafeTensors::deserialize(weights).context("model.safetensors")?.tensors();
        tensors.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, tensor) in tensors {
            let Some(name) = renamed(&name) else { continue };
            let mut shape = tensor.shape().to_vec();
            let mut values = &floats(tensor.dtype(), tensor.data())?[..];
            if let ("position_embd.weight", [rows, width]) = (&*name, &mut shape[..]) {
                let unused = self.unused_positions() as usize;
                *rows = rows.checked_sub(unused).context("the model has too few positions")?;
                values = &values[unused * *width..];
            }
            let is_matrix = shape.len() == 2 && (name.starts_with("blk.") || name == "token_embd.weight");
            writer.tensor(&name, &shape, values, is_matrix);
        }
        Ok(writer.finish())
    }

    /// RoBERTa counts positions from 2, and llama.cpp from 0.
    fn unused_positions(&self) -> u32 {
        if self.config.model_type == "bert" { 0 } else { 2 }
    }

    fn write_shape(&self, writer: &mut Writer) {
        let config = &self.config;
        writer.key("general.architecture", &"bert");
        for (name, number) in [
            ("bert.block_count", config.num_hidden_layers),
            ("bert.context_length", config.max_position_embeddings.saturating_sub(self.unused_positions())),
            ("bert.embedding_length", config.hidden_size),
            ("bert.feed_forward_length", config.intermediate_size),
            ("bert.attention.head_count", config.num_attention_heads),
            ("bert.pooling_type", self.pooling),
            ("tokenizer.ggml.token_type_count", config.type_vocab_size),
        ] {
            writer.key(name, &number);
        }
        writer.key("bert.attention.layer_norm_epsilon", &config.layer_norm_eps);
        writer.key("bert.attention.causal", &false);
    }

    fn write_tokenizer(&self, writer: &mut Writer) -> Result<()> {
        let (mut tokens, special) = match &self.tokenizer.model {
            Vocabulary::WordPiece { vocab } => {
                (word_pieces(vocab, writer), ["[CLS]", "[SEP]", "[UNK]", "[PAD]"])
            }
            Vocabulary::Unigram { vocab } => {
                (self.unigrams(vocab, writer)?, ["<s>", "</s>", "<unk>", "<pad>"])
            }
        };
        let mut types = vec![NORMAL; tokens.len()];
        // The table of embeddings may have spare rows, and llama.cpp wants a token for each.
        tokens.extend((tokens.len()..self.size()?).map(|number| format!("[SPARE{number}]")));
        types.resize(tokens.len(), CONTROL);
        let [start, end, unknown, padding] = special;
        for (role, token) in
            [("bos", start), ("eos", end), ("seperator", end), ("unknown", unknown), ("padding", padding)]
        {
            let id = tokens
                .iter()
                .position(|it| it == token)
                .with_context(|| format!("the tokenizer has no {token}"))?;
            types[id] = if token == unknown { UNKNOWN } else { CONTROL };
            writer.key(&format!("tokenizer.ggml.{role}_token_id"), &(id as u32));
        }
        writer.key("tokenizer.ggml.tokens", &tokens.iter().map(String::as_str).collect::<Vec<_>>());
        writer.key("tokenizer.ggml.token_type", &types);
        Ok(())
    }

    fn size(&self) -> Result<usize> {
        Some(self.config.vocab_size).filter(|size| *size <= 1 << 22).context("the vocabulary is too large")
    }

    fn unigrams(&self, vocab: &[(String, f32)], writer: &mut Writer) -> Result<Vec<String>> {
        writer.key("tokenizer.ggml.model", &"t5");
        let mut scores: Vec<_> = vocab.iter().map(|(_, score)| *score).collect();
        scores.resize(self.size()?.max(vocab.len()), -1000.0);
        writer.key("tokenizer.ggml.scores", &scores);
        for flag in ["add_space_prefix", "remove_extra_whitespaces", "add_bos_token", "add_eos_token"] {
            writer.key(&format!("tokenizer.ggml.{flag}"), &true);
        }
        let normalizer = &self.tokenizer.normalizer;
        let mut steps = normalizer["normalizers"].as_array().into_iter().flatten().chain([normalizer]);
        if let Some(map) = steps.find_map(|step| step["precompiled_charsmap"].as_str()) {
            writer.key(
                "tokenizer.ggml.precompiled_charsmap",
                &base64::engine::general_purpose::STANDARD.decode(map)?,
            );
        }
        Ok(vocab.iter().map(|(token, _)| token.clone()).collect())
    }
}

/// WordPiece marks the pieces that go on with a word, and llama.cpp those that start one.
fn word_pieces(vocab: &BTreeMap<String, usize>, writer: &mut Writer) -> Vec<String> {
    writer.key("tokenizer.ggml.model", &"bert");
    let mut tokens: Vec<_> = vocab.iter().collect();
    tokens.sort_by_key(|(_, id)| **id);
    let respelled = |(token, _): (&String, _)| match token.strip_prefix("##") {
        Some(rest) => rest.to_owned(),
        None if token.starts_with('[') && token.ends_with(']') => token.clone(),
        None => format!("▁{token}"),
    };
    tokens.into_iter().map(respelled).collect()
}

/// Returns `None` for a tensor that embedding does not use.
fn renamed(name: &str) -> Option<String> {
    let (name, part) = name.trim_start_matches("bert.").trim_start_matches("roberta.").rsplit_once('.')?;
    let look_up = |names: &[(&str, &'static str)], name| {
        names.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| *ours)
    };
    if let Some(name) = name.strip_prefix("embeddings.") {
        return Some(format!("{}.{part}", look_up(&EMBEDDINGS, name)?));
    }
    let (layer, name) = name.strip_prefix("encoder.layer.")?.split_once('.')?;
    Some(format!("blk.{layer}.{}.{part}", look_up(&IN_A_LAYER, name)?))
}
