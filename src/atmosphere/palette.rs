//! From a name or a colour to a full Material palette.

use std::collections::BTreeMap;

use material_colors::color::Argb;
use material_colors::scheme::Scheme;
use material_colors::scheme::variant::SchemeContent;

use crate::text;

pub const PRESETS: [(&str, u32); 14] = [
    ("default", 0xff_8c42),
    ("mint_tea", 0x76_eec6),
    ("therapeutic_blue", 0x87_ceeb),
    ("lavender_calm", 0xd8_bfd8),
    ("warm_amber", 0xff_bf00),
    ("peach_sunset", 0xff_dab9),
    ("autumn_browns", 0xcd_853f),
    ("neon_glow", 0xff_1493),
    ("aurora_borealis", 0x00_ffff),
    ("cherry_blossom", 0xff_b7c5),
    ("ocean_depths", 0x41_69e1),
    ("midnight_galaxy", 0x8b_008b),
    ("twilight_mist", 0x6a_5acd),
    ("forest_greens", 0x32_cd32),
];

#[derive(Debug, Clone, PartialEq)]
pub struct Palette {
    /// A preset, or `#rrggbb`.
    pub name: String,
    seed: u32,
}

impl Default for Palette {
    fn default() -> Self {
        let (name, seed) = PRESETS[0];
        Self { name: name.to_owned(), seed }
    }
}

impl Palette {
    /// Takes a colour, a preset, or a word that only one preset has: "ocean".
    pub fn named(asked: &str) -> Result<Self, String> {
        let wanted = asked.trim().to_lowercase().replace([' ', '-'], "_");
        if let Some(seed) = hex(&wanted) {
            return Ok(Self { name: format!("#{seed:06x}"), seed });
        }
        let shares_a_word =
            |name: &str| name.split('_').any(|word| wanted.split('_').any(|asked| asked == word));
        let fitting: Vec<_> = PRESETS.iter().filter(|(name, _)| shares_a_word(name)).collect();
        match fitting[..] {
            [(name, seed)] => Ok(Self { name: (*name).to_owned(), seed: *seed }),
            _ => Err(format!(
                "{:?} is not an atmosphere. Give a colour as #RRGGBB, or one of: {}",
                text::headline(asked, 60),
                text::list(PRESETS.map(|(name, _)| name))
            )),
        }
    }

    /// Material role names, each with its `#rrggbb`.
    pub fn colors(&self) -> BTreeMap<String, String> {
        let seed = Argb::from_u32(0xff00_0000 | self.seed);
        let scheme = Scheme::from(SchemeContent::new(seed.into(), true, None).scheme);
        scheme.into_iter().map(|(role, color)| (role, color.to_hex_with_pound().to_lowercase())).collect()
    }
}

fn hex(text: &str) -> Option<u32> {
    let digits = text.strip_prefix('#').unwrap_or(text);
    let digits = match digits.len() {
        3 if text.starts_with('#') => digits.chars().flat_map(|digit| [digit; 2]).collect(),
        6 => digits.to_owned(),
        _ => return None,
    };
    digits.chars().all(|digit| digit.is_ascii_hexdigit()).then(|| u32::from_str_radix(&digits, 16).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_people_and_models_write_them() {
        for (name, _) in PRESETS {
            assert_eq!(Palette::named(name).unwrap().name, name);
        }
        for (asked, name) in
            [("Ocean Depths", "ocean_depths"), ("the ocean", "ocean_depths"), ("#0AF", "#00aaff")]
        {
            assert_eq!(Palette::named(asked).unwrap().name, name);
        }
        for asked in ["", "#12345", "#+12345", "ocean sunset", "#ééé"] {
            assert!(Palette::named(asked).is_err(), "{asked}");
        }
    }
}
