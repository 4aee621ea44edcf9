//! Reads the numbers of a tensor in a safetensors file.

use anyhow::{Result, bail};
use half::{bf16, f16};
use safetensors::Dtype;

pub fn floats(kind: Dtype, bytes: &[u8]) -> Result<Vec<f32>> {
    Ok(match kind {
        Dtype::F32 => bytes.as_chunks().0.iter().map(|it| f32::from_le_bytes(*it)).collect(),
        Dtype::F16 => bytes.as_chunks().0.iter().map(|it| f16::from_le_bytes(*it).into()).collect(),
        Dtype::BF16 => bytes.as_chunks().0.iter().map(|it| bf16::from_le_bytes(*it).into()).collect(),
        other => bail!("weights of the type {other:?} cannot be converted"),
    })
}
