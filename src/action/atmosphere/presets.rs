//! Resolves a preset name or a colour, as users and models write them, to a palette's seed colour.

use crate::base::config::{self, Color};
use crate::base::text;

const PRESETS: [(&str, u32); 14] = [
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

/// Colour words that a preset's name must share with the request: "warm green" must not match `warm_amber`.
const HUES: [&str; 12] = [
    "red", "orange", "yellow", "green", "blue", "purple", "violet", "pink", "brown", "grey", "gray", "white",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Theme {
    /// A preset's name, or `#rrggbb`.
    pub name: String,
    pub(super) seed: u32,
}

/// Returns the built-in presets, then the owner's, which replace built-in ones of the same name.
pub fn all(config: &config::Atmosphere) -> Vec<Theme> {
    let custom: Vec<_> =
        config.presets.iter().map(|(name, color)| Theme { name: normalize(name), seed: color.0 }).collect();
    let built_in = PRESETS.into_iter().filter(|(name, _)| custom.iter().all(|theme| theme.name != *name));
    built_in.map(|(name, seed)| Theme { name: name.to_owned(), seed }).chain(custom.clone()).collect()
}

impl Default for Theme {
    fn default() -> Self {
        let (name, seed) = PRESETS[0];
        Self { name: name.to_owned(), seed }
    }
}

impl Theme {
    /// Resolves a preset name, a colour, or a word that only one preset has, such as "ocean".
    pub fn named(asked: &str, config: &config::Atmosphere) -> Result<Self, String> {
        let wanted = normalize(asked);
        let presets = all(config);
        let color =
            Color::try_from(wanted.clone()).ok().map(|color| Self { name: color.into(), seed: color.0 });
        if let Some(theme) = presets.iter().find(|theme| theme.name == wanted).cloned().or(color) {
            return Ok(theme);
        }
        let shares_a_word =
            |theme: &&Self| theme.name.split('_').any(|word| wanted.split('_').any(|it| it == word));
        let has_the_hues =
            |theme: &Self| wanted.split('_').all(|word| !HUES.contains(&word) || theme.name.contains(word));
        match presets.iter().filter(shares_a_word).collect::<Vec<_>>()[..] {
            [only] if !wanted.is_empty() && has_the_hues(only) => Ok(only.clone()),
            _ => Err(format!(
                "{:?} is not an atmosphere. Give a colour as #RRGGBB, or one of: {}",
                text::headline(asked, 60),
                text::list(presets.iter().map(|theme| &theme.name))
            )),
        }
    }

    /// Returns the name and the colour. Both are stored, so the theme survives the removal of its preset.
    pub(super) fn pair(&self) -> (String, String) {
        (self.name.clone(), Color(self.seed).into())
    }

    pub(super) fn of_pair((name, color): (String, String)) -> Option<Self> {
        Some(Self { name: text::headline(&name, 64), seed: Color::try_from(color).ok()?.0 })
    }
}

fn normalize(name: &str) -> String {
    text::headline(name, 64).to_lowercase().replace([' ', '-'], "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_people_and_models_write_them() {
        let presets = [("Ocean Floor".to_owned(), Color(1)), ("neon_glow".to_owned(), Color(2))].into();
        let config = config::Atmosphere { presets, ..Default::default() };
        let named = |asked| Theme::named(asked, &config).map(|theme| theme.pair());
        for (asked, name, color) in [
            ("Ocean Depths", "ocean_depths", "#4169e1"),
            ("the forest", "forest_greens", "#32cd32"),
            ("forest green", "forest_greens", "#32cd32"),
            ("#0AF", "#00aaff", "#00aaff"),
            ("floor", "ocean_floor", "#000001"),
            ("neon", "neon_glow", "#000002"),
        ] {
            assert_eq!(named(asked), Ok((name.into(), color.into())));
        }
        for asked in ["", "#12345", "#+12345", "ocean", "#ééé", "warm green"] {
            assert!(named(asked).is_err(), "{asked}");
        }
    }
}
