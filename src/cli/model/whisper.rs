//! Converts a Whisper model from the form that its makers publish to the one that whisper.cpp loads.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use half::f16;
use safetensors::SafeTensors;
use serde::Deserialize;

use super::weights::floats;

pub const DESCRIPTION_FILES: [&str; 3] = ["config.json", "preprocessor_config.json", "vocab.json"];
pub const MAGIC: &[u8; 4] = b"lmgg";
/// How the parts of a tensor's name change, in this order.
const RENAMED: [(&str, &str); 17] = [
    ("model.", ""),
    (".layers.", ".blocks."),
    ("self_attn_layer_norm", "attn_ln"),
    ("encoder_attn_layer_norm", "cross_attn_ln"),
    ("final_layer_norm", "mlp_ln"),
    ("encoder.layer_norm", "encoder.ln_post"),
    ("decoder.layer_norm", "decoder.ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
];

#[derive(Deserialize)]
struct Config {
    vocab_size: usize,
    d_model: usize,
    num_mel_bins: usize,
    max_source_positions: usize,
    encoder_attention_heads: usize,
    encoder_layers: usize,
    max_target_positions: usize,
    decoder_attention_heads: usize,
    decoder_layers: usize,
}

#[derive(Deserialize)]
struct Preprocessor {
    mel_filters: Vec<Vec<f32>>,
}

/// Returns the start of the file: the sizes, the mel filters and the vocabulary.
pub fn header([config, preprocessor, vocabulary]: &[Vec<u8>; 3]) -> Result<Vec<u8>> {
    let config: Config = serde_json::from_slice(config).context("it is not a Whisper model")?;
    let Preprocessor { mel_filters } = serde_json::from_slice(preprocessor)
        .context("this model cannot be converted; name a ggml file, such as ggerganov/whisper.cpp/ggml-large-v3-turbo.bin")?;
    let vocabulary: HashMap<String, usize> =
        serde_json::from_slice(vocabulary).context("vocab.json is malformed")?;
    let has_half_precision = 1;
    let mut file = MAGIC.to_vec();
    put(
        &mut file,
        [
            config.vocab_size,
            config.max_source_positions,
            config.d_model,
            config.encoder_attention_heads,
            config.encoder_layers,
        ],
    );
    put(
        &mut file,
        [config.max_target_positions, config.d_model, config.decoder_attention_heads, config.decoder_layers],
    );
    put(
        &mut file,
        [config.num_mel_bins, has_half_precision, mel_filters.len(), mel_filters.first().map_or(0, Vec::len)],
    );
    file.extend(mel_filters.iter().flatten().flat_map(|weight| weight.to_le_bytes()));
    let mut tokens: Vec<_> = vocabulary.into_iter().map(|(token, id)| (id, token)).collect();
    tokens.sort();
    put(&mut file, [tokens.len()]);
    let bytes = byte_of_letter();
    for (_, token) in tokens {
        let token: Vec<_> = token.chars().filter_map(|letter| bytes.get(&letter)).collect();
        put(&mut file, [token.len()]);
        file.extend(token);
    }
    Ok(file)
}

pub fn convert(mut file: Vec<u8>, weights: &[u8]) -> Result<Vec<u8>> {
    let tensors = SafeTensors::deserialize(weights).context("the weights are malformed")?;
    // The output layer, `proj_out`, repeats the token embedding.
    let mut tensors: Vec<_> = tensors.iter().filter(|(name, _)| name.starts_with("model.")).collect();
    ensure!(!tensors.is_empty(), "the weights are not those of a Whisper model");
    tensors.sort_by_key(|(name, _)| *name);
    for (name, tensor) in tensors {
        let name = RENAMED.iter().fold(name.to_owned(), |name, (from, to)| name.replace(from, to));
        let is_half = tensor.shape().len() > 1 && !name.ends_with("positional_embedding");
        let is_column = name.contains(".conv") && tensor.shape().len() == 1;
        let shape: Vec<_> =
            is_column.then_some(1).into_iter().chain(tensor.shape().iter().rev().copied()).collect();
        put(&mut file, [shape.len(), name.len(), is_half.into()].into_iter().chain(shape));
        file.extend(name.bytes());
        let values = floats(tensor.dtype(), tensor.data())?.into_iter();
        if is_half {
            file.extend(values.flat_map(|value| f16::from_f32(value).to_le_bytes()));
        } else {
            file.extend(values.flat_map(f32::to_le_bytes));
        }
    }
    Ok(file)
}

fn put(file: &mut Vec<u8>, numbers: impl IntoIterator<Item = usize>) {
    file.extend(numbers.into_iter().flat_map(|number| (number as u32).to_le_bytes()));
}

/// The vocabulary spells each byte as a printable letter: its own if it has one, and else the next from U+0100.
fn byte_of_letter() -> HashMap<char, u8> {
    let (own, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..));
    own.into_iter().map(|byte| (byte.into(), byte)).chain(('\u{100}'..).zip(others)).collect()
}
