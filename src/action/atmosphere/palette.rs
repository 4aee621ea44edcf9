//! Generates a full Material palette from one colour, with readable contrast for all text.

use std::collections::BTreeMap;

use material_colors::color::Argb;
use material_colors::hct::Hct;
use material_colors::scheme::Scheme;
use material_colors::scheme::variant::SchemeContent;

/// WCAG's level AA for body text.
const MIN_CONTRAST: f64 = 4.5;
const SURFACES: [&str; 10] = [
    "background",
    "surface",
    "surface_dim",
    "surface_bright",
    "surface_variant",
    "surface_container_lowest",
    "surface_container_low",
    "surface_container",
    "surface_container_high",
    "surface_container_highest",
];
const ACCENTS: [&str; 4] = ["primary", "secondary", "tertiary", "error"];

/// Returns the palette, as a map from Material role name to `#rrggbb`.
pub fn colors(seed: u32, is_light: bool) -> BTreeMap<String, String> {
    let scheme = SchemeContent::new(Argb::from_u32(0xff00_0000 | seed).into(), !is_light, None).scheme;
    let mut roles: BTreeMap<String, Argb> = Scheme::from(scheme).into_iter().collect();
    // Material targets its contrast ratios before rounding the colours, and for some seeds it falls short.
    for (text, backgrounds) in pairs() {
        let backgrounds: Vec<_> = backgrounds.iter().filter_map(|role| roles.get(role).copied()).collect();
        roles.entry(text).and_modify(|color| *color = legible(*color, &backgrounds));
    }
    roles.into_iter().map(|(role, color)| (role, color.to_hex_with_pound().to_lowercase())).collect()
}

/// Returns each text role with its backgrounds, ordered so that a role is adjusted before it is a background.
fn pairs() -> Vec<(String, Vec<String>)> {
    let on_surfaces = ["on_background", "on_surface", "on_surface_variant"].into_iter().chain(ACCENTS);
    let inverse =
        ["inverse_on_surface", "inverse_primary"].map(|text| (text.into(), vec!["inverse_surface".into()]));
    let on_accents = ACCENTS.into_iter().flat_map(|accent| {
        let fixed = vec![format!("{accent}_fixed"), format!("{accent}_fixed_dim")];
        [
            (format!("on_{accent}"), vec![accent.to_owned()]),
            (format!("on_{accent}_container"), vec![format!("{accent}_container")]),
            (format!("on_{accent}_fixed"), fixed.clone()),
            (format!("on_{accent}_fixed_variant"), fixed),
        ]
    });
    on_surfaces
        .map(|text| (text.into(), SURFACES.map(String::from).into()))
        .chain(inverse)
        .chain(on_accents)
        .collect()
}

/// Returns the nearest tone of the same hue that has enough contrast with all of `backgrounds`.
fn legible(text: Argb, backgrounds: &[Argb]) -> Argb {
    let hct = Hct::new(text);
    let tones = (1..=100).flat_map(|step| [1.0, -1.0].map(|sign| hct.get_tone() + sign * f64::from(step)));
    let shades = tones.map(|tone| Hct::from(hct.get_hue(), hct.get_chroma(), tone.clamp(0.0, 100.0)).into());
    let has_contrast = |shade: &Argb| backgrounds.iter().all(|it| contrast(*shade, *it) >= MIN_CONTRAST);
    std::iter::once(text).chain(shades).find(has_contrast).unwrap_or(text)
}

fn contrast(a: Argb, b: Argb) -> f64 {
    let luminance = |color: Argb| {
        let [red, green, blue] =
            [color.red, color.green, color.blue].map(|channel| match f64::from(channel) / 255.0 {
                dim @ ..=0.040_45 => dim / 12.92,
                bright => ((bright + 0.055) / 1.055).powf(2.4),
            });
        0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05
    };
    let a = luminance(a);
    let b = luminance(b);
    a.max(b) / a.min(b)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn ratio(a: &str, b: &str) -> f64 {
        contrast(a.parse().unwrap(), b.parse().unwrap())
    }

    #[test]
    fn contrast_is_as_wcag_defines_it_and_pale_text_is_darkened() {
        assert!((ratio("#000000", "#ffffff") - 21.0).abs() < 1e-9);
        assert!((ratio("#777777", "#ffffff") - 4.48).abs() < 0.005);
        let corrected = legible("#cccccc".parse().unwrap(), &["#f8f8f8".parse().unwrap()]);
        assert!((4.5..4.7).contains(&ratio(&corrected.to_hex_with_pound(), "#f8f8f8")));
    }

    proptest! {
            #![proptest_config(ProptestConfig {
                cases: 500,
                rng_seed: RngSeed::Fixed(1),
                failure_persistence: None,
                ..ProptestConfig::default()
            })]

            #[test]
            fn all_text_can_be_read_for_any_seed(
                seed in prop_oneof![8 => 0..=0xff_ffff_u32, 1 => (0..=255_u32).prop_map(|grey| grey * 0x01_0101)],
                is_light: bool,
            ) {
    let colors = colors(seed, is_light);
    let pairs = pairs();
                for (text, color) in colors.iter().filter(|(role, _)| role.contains("on_") || ACCENTS.contains(&role.as_str())) {
                    let (_, backgrounds) = pairs.iter().find(|(role, _)| role == text).unwrap();
                    for background in backgrounds {
                        prop_assert!(ratio(color, &colors[background]) >= 4.5, "{text} on {background}");
                    }
                }
            }
        }
}
