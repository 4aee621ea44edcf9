//! Writes a GGUF file, the format that llama.cpp reads: typed keys, a table of tensors, and then their data.

const VERSION: u32 = 3;
const ALIGNMENT: usize = 32;
/// The number of weights that share a scale in the 8-bit format.
const BLOCK: usize = 32;
const TENSOR_F32: u32 = 0;
const TENSOR_Q8_0: u32 = 8;

/// A value that a key can have.
pub trait Field {
    const TYPE: u32;

    fn write(&self, out: &mut Vec<u8>);
}

macro_rules! number_fields {
    ($($type:ty = $code:literal),*) => {$(
        impl Field for $type {
            const TYPE: u32 = $code;

            fn write(&self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }
        }
    )*};
}

number_fields!(u8 = 0, u32 = 4, i32 = 5, f32 = 6, u64 = 10);

impl Field for bool {
    const TYPE: u32 = 7;

    fn write(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }
}

impl Field for &str {
    const TYPE: u32 = 8;

    fn write(&self, out: &mut Vec<u8>) {
        (self.len() as u64).write(out);
        out.extend(self.as_bytes());
    }
}

impl<T: Field> Field for Vec<T> {
    const TYPE: u32 = 9;

    fn write(&self, out: &mut Vec<u8>) {
        T::TYPE.write(out);
        (self.len() as u64).write(out);
        for item in self {
            item.write(out);
        }
    }
}

#[derive(Default)]
pub struct Writer {
    key_count: u64,
    keys: Vec<u8>,
    tensor_count: u64,
    table: Vec<u8>,
    data: Vec<u8>,
}

impl Writer {
    pub fn key<T: Field>(&mut self, name: &str, value: &T) {
        self.key_count += 1;
        name.write(&mut self.keys);
        T::TYPE.write(&mut self.keys);
        value.write(&mut self.keys);
    }

    /// Adds a tensor, in 8 bits a weight if `may_quantize` and its rows allow that.
    pub fn tensor(&mut self, name: &str, shape: &[usize], weights: &[f32], may_quantize: bool) {
        let quantizes = may_quantize && shape.last().is_some_and(|row| row % BLOCK == 0);
        self.tensor_count += 1;
        name.write(&mut self.table);
        (shape.len() as u32).write(&mut self.table);
        shape.iter().rev().for_each(|length| (*length as u64).write(&mut self.table));
        (if quantizes { TENSOR_Q8_0 } else { TENSOR_F32 }).write(&mut self.table);
        (self.data.len() as u64).write(&mut self.table);
        if quantizes {
            weights.chunks(BLOCK).for_each(|block| quantize(block, &mut self.data));
        } else {
            self.data.extend(weights.iter().flat_map(|weight| weight.to_le_bytes()));
        }
        pad(&mut self.data);
    }

    pub fn finish(self) -> Vec<u8> {
        let mut file = b"GGUF".to_vec();
        VERSION.write(&mut file);
        self.tensor_count.write(&mut file);
        self.key_count.write(&mut file);
        file.extend([self.keys, self.table].concat());
        pad(&mut file);
        file.extend(self.data);
        file
    }
}

fn quantize(block: &[f32], out: &mut Vec<u8>) {
    let scale = block.iter().fold(0.0_f32, |largest, weight| largest.max(weight.abs())) / 127.0;
    out.extend(half::f16::from_f32(scale).to_le_bytes());
    out.extend(block.iter().map(|weight| ((weight / scale).round() as i8).cast_unsigned()));
}

fn pad(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
}
