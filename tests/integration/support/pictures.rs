//! Makes picture files, and finds the pictures in a request to a model.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, RgbImage};
use serde_json::Value;

const RED: [u8; 3] = [255, 0, 0];
const BLUE: [u8; 3] = [0, 0, 255];

/// Its left half is red, and its right half blue.
pub fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    RgbImage::from_fn(width, height, |x, _| if x < width / 2 { RED } else { BLUE }.into())
        .write_to(&mut file, format)
        .unwrap();
    file.into_inner()
}

pub fn png(width: u32, height: u32) -> Vec<u8> {
    picture(width, height, ImageFormat::Png)
}

pub fn base64(file: &[u8]) -> String {
    BASE64_STANDARD.encode(file)
}

/// Returns the picture files in a request of any dialect, and checks that each is labelled with its real type.
pub fn picture_files(body: &Value) -> Vec<Vec<u8>> {
    let messages = body["messages"].as_array().or(body["input"].as_array()).unwrap();
    let from_user = messages.iter().filter(|message| message["role"] == "user");
    let parts = from_user.filter_map(|message| message["content"].as_array()).flatten();
    let file = |part: &Value| {
        let in_url = |url: &Value| Some(url.as_str()?.strip_prefix("data:")?.replace(";base64,", " "));
        let labelled = match part["type"].as_str()? {
            "image_url" => in_url(&part["image_url"]["url"]),
            "input_image" => in_url(&part["image_url"]),
            "image" => Some(format!(
                "{} {}",
                part["source"]["media_type"].as_str()?,
                part["source"]["data"].as_str()?
            )),
            _ => None,
        }?;
        let (label, data) = labelled.split_once(' ').unwrap();
        let file = BASE64_STANDARD.decode(data).unwrap();
        assert_eq!(label, image::guess_format(&file).unwrap().to_mime_type());
        Some(file)
    };
    parts.filter_map(file).collect()
}

pub fn picture_sizes(body: &Value) -> Vec<(u32, u32)> {
    picture_files(body)
        .iter()
        .map(|file| image::load_from_memory(file).unwrap().to_rgb8().dimensions())
        .collect()
}
