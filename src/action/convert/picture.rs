//! Makes a picture fit for a model: upright, no larger than a model uses, and with nothing but its pixels.

use std::io::{self, Cursor};

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits, RgbImage,
};

use super::format::{self, Format};
use super::parser;
use crate::base::config::Environment;
use crate::base::disk;
use crate::base::protocol::{Blob, Part};
use crate::base::sync::blocking;
use crate::store::blobs::Blobs;

/// Providers scale anything longer down themselves.
pub const MAX_EDGE: u32 = 1568;
/// A phone's camera makes up to 200 million.
const MAX_PIXELS: u64 = 210_000_000;
/// A larger result is a photo, which JPEG suits better.
const MAX_PNG_BYTES: usize = 1 << 20;
const JPEG_QUALITY: u8 = 88;

/// A picture that `normalize` has written.
#[derive(Clone)]
pub struct Picture {
    bytes: Vec<u8>,
    blob: Blob,
}

impl Picture {
    pub async fn from_file(file: &[u8], environment: &Environment) -> Result<Self, String> {
        let bytes = parser::run_own("picture", file, environment).await?;
        let (&[a, b, c, d], bytes) = bytes.split_first_chunk().ok_or("the picture came out empty")?;
        let media_type = if bytes.starts_with(b"\x89PNG") { "image/png" } else { "image/jpeg" };
        let blob = Blob {
            sha256: disk::sha256_hex(bytes),
            media_type: media_type.into(),
            width: u16::from_be_bytes([a, b]).into(),
            height: u16::from_be_bytes([c, d]).into(),
        };
        Ok(Self { bytes: bytes.to_owned(), blob })
    }

    pub async fn from_base64(base64: &str, environment: &Environment) -> Result<Self, String> {
        // Many encoders break their output into lines.
        let base64: Vec<_> = base64.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
        let file =
            BASE64_STANDARD.decode(base64).map_err(|error| format!("a picture is not base64: {error}"))?;
        match Format::of(&file) {
            Some(Format::Picture) => Self::from_file(&file, environment).await,
            Some(Format::Unreadable(extension)) => Err(format::refusal(extension)),
            _ => Err("it is not a picture in PNG, JPEG, GIF, WebP, BMP or TIFF".into()),
        }
    }

    /// Whether `text` begins as a picture file in base64 does.
    pub fn is_in(text: &str) -> bool {
        let start = text.get(..64).and_then(|start| BASE64_STANDARD.decode(start).ok());
        start.is_some_and(|start| Format::of(&start) == Some(Format::Picture))
    }

    pub fn to_base64(&self) -> String {
        BASE64_STANDARD.encode(&self.bytes)
    }

    /// Returns the reference by which an entry names this picture.
    pub fn part(&self) -> Part {
        Part::Image(self.blob.clone())
    }

    pub async fn store(self, blobs: Blobs) -> io::Result<Part> {
        blocking(move || blobs.put(&self.bytes).map(|_| Part::Image(self.blob))).await
    }
}

/// Returns the width and the height, in two bytes each, and then a PNG or JPEG file. With the size in front, the
/// service itself parses nothing.
pub fn normalize(file: &[u8]) -> Result<Vec<u8>, String> {
    let convert = || {
        let mut reader = ImageReader::new(Cursor::new(file)).with_guessed_format()?;
        let is_photo = reader.format() == Some(ImageFormat::Jpeg);
        // The process has a limit of its own.
        reader.limits(Limits::no_limits());
        let mut decoder = reader.into_decoder()?;
        let (width, height) = decoder.dimensions();
        if u64::from(width) * u64::from(height) > MAX_PIXELS {
            return Err(io::Error::other(format!(
                "its {width}×{height} pixels are over the limit of 210 million"
            ))
            .into());
        }
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        if width.max(height) > MAX_EDGE {
            image = shrink(&image);
        }
        image.apply_orientation(orientation);
        encode(&flatten(&image), is_photo)
    };
    convert().map_err(|error: ImageError| format!("the picture cannot be read: {error}"))
}

/// Whether this is a TIFF file of several pages, as a scanner or a fax makes them.
pub fn has_more_pages(file: &[u8]) -> bool {
    let number = |start: usize, size: usize| {
        let bytes = file.get(start..start.checked_add(size)?)?.iter();
        let add = |number: usize, byte: &u8| number << 8 | usize::from(*byte);
        Some(if file.starts_with(b"II") { bytes.rev().fold(0, add) } else { bytes.fold(0, add) })
    };
    // A page is a count, that many fields of 12 bytes, and the offset of the next page.
    let next = || number(number(4, 4)?.checked_add(2 + 12 * number(number(4, 4)?, 2)?)?, 4);
    (file.starts_with(b"II*\0") || file.starts_with(b"MM\0*")) && next().is_some_and(|offset| offset > 0)
}

/// Averaging is much faster, but blurs small print unless the picture shrinks a lot.
fn shrink(image: &DynamicImage) -> DynamicImage {
    if image.width().max(image.height()) >= 2 * MAX_EDGE {
        return image.thumbnail(MAX_EDGE, MAX_EDGE);
    }
    image.resize(MAX_EDGE, MAX_EDGE, image::imageops::FilterType::CatmullRom)
}

/// Servers drop the alpha channel, which makes black text on a clear ground all black. So the picture is laid on
/// white, or on dark grey if what it shows is nearly white itself.
fn flatten(image: &DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.to_rgb8();
    }
    let image = image.to_rgba8();
    let is_light =
        image.pixels().all(|pixel| pixel[3] < 128 || pixel.0[..3].iter().all(|value| *value > 200));
    let ground = if is_light { 64 } else { 255 };
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image[(x, y)].0.map(u16::from);
        [red, green, blue].map(|value| ((value * alpha + ground * (255 - alpha)) / 255) as u8).into()
    })
}

fn encode(image: &RgbImage, is_photo: bool) -> ImageResult<Vec<u8>> {
    let size = [image.width(), image.height()].map(|pixels| (pixels as u16).to_be_bytes()).concat();
    let mut output = size.clone();
    if !is_photo {
        image.write_with_encoder(PngEncoder::new_with_quality(
            &mut output,
            CompressionType::Fast,
            FilterType::Adaptive,
        ))?;
    }
    if is_photo || output.len() > MAX_PNG_BYTES {
        output = size;
        image.write_with_encoder(JpegEncoder::new_with_quality(&mut output, JPEG_QUALITY))?;
    }
    Ok(output)
}
