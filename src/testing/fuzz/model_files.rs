//! Fuzzes a publisher's files of a model to convert.

use super::{bert, whisper};
use crate::testing::fuzz;

/// Each seed has a line for each of the three files that describe a model, and one for the header of its weights.
const BERT: [&str; 2] = [
    r#"{"model_type": "bert", "num_hidden_layers": 1, "hidden_size": 2, "intermediate_size": 2, "num_attention_heads": 1, "max_position_embeddings": 4, "type_vocab_size": 1, "vocab_size": 6, "layer_norm_eps": 0.5}
    {"normalizer": null, "model": {"type": "WordPiece", "vocab": {"[CLS]": 0, "[SEP]": 1, "[UNK]": 2, "[PAD]": 3, "kiln": 4}}}
    {"pooling_mode_cls_token": true}
    {"encoder.layer.0.output.dense.weight": {"dtype": "F16", "shape": [1, 32], "data_offsets": [0, 64]}}"#,
    r#"{"model_type": "xlm-roberta", "num_hidden_layers": 1, "hidden_size": 2, "intermediate_size": 2, "num_attention_heads": 1, "max_position_embeddings": 4, "type_vocab_size": 1, "vocab_size": 6, "layer_norm_eps": 0.5}
    {"normalizer": {"precompiled_charsmap": "AAAA"}, "model": {"type": "Unigram", "vocab": [["<s>", 0], ["</s>", 0], ["<unk>", 0], ["<pad>", -1]]}}
    {}
    {"embeddings.word_embeddings.weight": {"dtype": "F32", "shape": [4, 4], "data_offsets": [0, 64]}, "embeddings.position_embeddings.weight": {"dtype": "F32", "shape": [2, 0], "data_offsets": [64, 64]}}"#,
];
const WHISPER: &str = r#"{"vocab_size": 2, "d_model": 4, "num_mel_bins": 1, "max_source_positions": 2, "encoder_attention_heads": 1, "encoder_layers": 1, "max_target_positions": 2, "decoder_attention_heads": 1, "decoder_layers": 1}
    {"mel_filters": [[0.5, 0]]}
    {"a": 0, "Ġb": 1}
    {"model.encoder.conv1.bias": {"dtype": "BF16", "shape": [32], "data_offsets": [0, 64]}}"#;

fn files(input: &str) -> ([Vec<u8>; 3], Vec<u8>) {
    let mut lines = input.lines().map(|line| line.trim().as_bytes().to_vec());
    let [a, b, c, header] = std::array::from_fn(|_| lines.next().unwrap_or_default());
    ([a, b, c], [&(header.len() as u64).to_le_bytes()[..], &header, &[1; 64]].concat())
}

#[test]
fn embedding_models() {
    let convert = |input: &str| {
        let (description, weights) = files(input);
        bert::Description::parse(&description)?.convert(&weights)
    };
    assert!(BERT.iter().all(|seed| convert(seed).is_ok()));
    assert!(["0", "[]", "\"bert\""].iter().all(|config| convert(config).is_err()));
    fuzz::run_on_text(3000, &BERT, |input| {
        assert!(convert(input).map_or(true, |it| it.starts_with(b"GGUF")));
    });
}

#[test]
fn whisper_models() {
    let convert = |input: &str| {
        let (description, weights) = files(input);
        whisper::convert(whisper::header(&description)?, &weights)
    };
    convert(WHISPER).unwrap();
    fuzz::run_on_text(1000, &[WHISPER], |input| drop(convert(input)));
}
