//! What both formats share: finding things in XML by their local names, and writing formatting as plain text.

use roxmltree::Node;

pub const PICTURE: &str = "[a picture that is left out]";
/// A spreadsheet pads each row and sheet with thousands of repeats of an empty one.
pub const MAX_REPEATS: usize = 1024;

pub fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

pub fn attribute<'a>(node: Node<'a, '_>, wanted: &str) -> Option<&'a str> {
    node.attributes().find(|it| it.name() == wanted).map(|it| it.value())
}

pub fn number(node: Node<'_, '_>, wanted: &str) -> Option<usize> {
    attribute(node, wanted)?.parse().ok()
}

/// Follows a path of children.
pub fn child<'a, 'x>(node: Node<'a, 'x>, path: &[&str]) -> Option<Node<'a, 'x>> {
    path.iter().try_fold(node, |node, wanted| node.children().find(|it| name(*it) == *wanted))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Hidden,
    Struck,
    Raised,
    Lowered,
}

impl Format {
    pub fn apply(self, text: &str) -> String {
        match self {
            Self::Hidden => String::new(),
            _ if text.trim().is_empty() => text.to_owned(),
            Self::Struck => format!("~~{text}~~"),
            Self::Raised => format!("^({text})"),
            Self::Lowered => format!("_({text})"),
        }
    }
}

pub fn link(text: String, target: Option<&str>) -> String {
    match target.filter(|target| !target.starts_with('#') && *target != text) {
        Some(target) => format!("[{text}]({target})"),
        None => text,
    }
}

pub fn note(text: &str) -> String {
    format!(" [note: {}]", one_line(text))
}

pub fn cell(text: &str) -> String {
    format!("{} | ", one_line(text).replace('|', "\\|"))
}

/// `cells` are from `cell`. A row without content is left out.
pub fn row(cells: &str) -> String {
    match cells.trim_end_matches(" | ") {
        "" => String::new(),
        cells => format!("| {cells} |\n"),
    }
}

/// Returns the distinct headers and footers, a line each.
pub fn margins(texts: impl Iterator<Item = String>) -> String {
    let lines: std::collections::BTreeSet<_> =
        texts.map(|text| one_line(&text)).filter(|line| !line.is_empty()).collect();
    lines.iter().flat_map(|line| ["[header or footer: ", line, "]\n"]).collect()
}

fn one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Writes the number of a list's item. `style` is how its first item is written: `1`, `a`, `A`, `i` or `I`.
pub fn numeral(number: usize, style: &str) -> String {
    const ROMAN: [(usize, &str); 9] =
        [(100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")];
    let lower = match (style, number) {
        ("a" | "A", 1..400) => {
            char::from(b'a' + ((number - 1) % 26) as u8).to_string().repeat(number.div_ceil(26))
        }
        ("i" | "I", 1..400) => {
            let take = |(text, left): (String, usize), (value, letters): (usize, &str)| {
                (text + &letters.repeat(left / value), left % value)
            };
            ROMAN.into_iter().fold((String::new(), number), take).0
        }
        _ => number.to_string(),
    };
    if matches!(style, "A" | "I") { lower.to_uppercase() } else { lower }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_item_is_numbered_in_its_lists_style() {
        let numerals = [(4, "1"), (2, "a"), (28, "A"), (14, "i"), (49, "I"), (0, "a")]
            .map(|(number, style)| super::numeral(number, style));
        assert_eq!(numerals, ["4", "b", "BB", "xiv", "XLIX", "0"]);
    }
}
