//! The text of a Word file (Office Open XML).

use std::collections::HashMap;

use roxmltree::{Document, Node};

use super::plain::{self, Format, MAX_REPEATS, PICTURE, attribute, child, name, number};

const LEVELS: usize = 9;

pub struct Parts {
    pub document: String,
    pub links: String,
    pub styles: String,
    pub numbering: String,
    pub footnotes: String,
    pub endnotes: String,
    /// The headers and the footers.
    pub margins: Vec<String>,
}

pub fn text(parts: &Parts) -> Result<String, roxmltree::Error> {
    let all = [&parts.links, &parts.styles, &parts.numbering, &parts.footnotes, &parts.endnotes];
    let all = all.into_iter().map(|xml| Document::parse(xml)).collect::<Result<Vec<_>, _>>()?;
    let definitions = all.iter().flat_map(|part| part.root_element().children()).filter_map(|node| {
        let id = ["Id", "styleId", "numId", "abstractNumId", "id"]
            .into_iter()
            .find_map(|id| attribute(node, id))?;
        Some((format!("{} {id}", name(node)), node))
    });
    let mut reader = Reader { definitions: definitions.collect(), counts: HashMap::new() };
    let margins = parts.margins.iter().map(|xml| Ok(reader.inner(Document::parse(xml)?.root())));
    let margins = plain::margins(margins.collect::<Result<Vec<_>, _>>()?.into_iter());
    Ok(margins + &reader.inner(Document::parse(&parts.document)?.root()))
}

struct Reader<'a> {
    /// The links, styles, lists and notes, by their element's name and their id.
    definitions: HashMap<String, Node<'a, 'a>>,
    /// How many items each level of each list has had.
    counts: HashMap<String, [usize; LEVELS]>,
}

fn value<'a>(node: Node<'a, '_>, path: &[&str]) -> Option<&'a str> {
    attribute(child(node, path)?, "val")
}

impl<'a> Reader<'a> {
    fn find(&self, kind: &str, id: &str) -> Option<Node<'a, 'a>> {
        self.definitions.get(&format!("{kind} {id}")).copied()
    }

    fn inner(&mut self, node: Node<'_, '_>) -> String {
        node.children().map(|child| self.read(child)).collect()
    }

    fn read(&mut self, node: Node<'_, '_>) -> String {
        let columns =
            |path| value(node, path).and_then(|count| count.parse().ok()).unwrap_or(0).min(MAX_REPEATS);
        match name(node) {
            // Deletions, second copies for older programs, and the settings of a paragraph.
            "del" | "moveFrom" | "Fallback" | "pPr" | "rt" => String::new(),
            "t" => node.text().unwrap_or_default().to_owned(),
            "tab" => "\t".into(),
            "br" | "cr" => "\n".into(),
            "noBreakHyphen" => "-".into(),
            "pic" => PICTURE.into(),
            "p" => self.label(node).unwrap_or_default() + &self.inner(node) + "\n",
            "r" => formats(node).fold(self.inner(node), |text, format| format.apply(&text)),
            "hyperlink" => {
                let target =
                    attribute(node, "id").and_then(|id| attribute(self.find("Relationship", id)?, "Target"));
                plain::link(self.inner(node), target)
            }
            kind @ ("footnoteReference" | "endnoteReference") => {
                let key = format!(
                    "{} {}",
                    kind.trim_end_matches("Reference"),
                    attribute(node, "id").unwrap_or_default()
                );
                // A note is taken out before it is read, since it could refer to itself.
                self.definitions.remove(&key).map(|note| plain::note(&self.inner(note))).unwrap_or_default()
            }
            "tr" => {
                plain::row(&(plain::cell("").repeat(columns(&["trPr", "gridBefore"])) + &self.inner(node)))
            }
            "tc" => {
                plain::cell(&self.inner(node))
                    + &plain::cell("").repeat(columns(&["tcPr", "gridSpan"]).saturating_sub(1))
            }
            // The parts of a formula.
            "num" => format!("({})/", self.inner(node)),
            "den" | "d" => format!("({})", self.inner(node)),
            "rad" => format!("√({})", self.inner(node)),
            "sup" => Format::Raised.apply(&self.inner(node)),
            "sub" => Format::Lowered.apply(&self.inner(node)),
            _ => self.inner(node),
        }
    }

    /// Returns the indent and the number or bullet of a paragraph that is in a list.
    fn label(&mut self, paragraph: Node<'_, '_>) -> Option<String> {
        let style = value(paragraph, &["pPr", "pStyle"]).and_then(|id| self.find("style", id));
        let setting = |name| {
            value(paragraph, &["pPr", "numPr", name]).or_else(|| value(style?, &["pPr", "numPr", name]))
        };
        let (id, level) = (
            setting("numId")?,
            setting("ilvl").and_then(|level| level.parse().ok()).unwrap_or(0).min(LEVELS - 1),
        );
        let list = self.find("num", id)?;
        let shared_id = value(list, &["abstractNumId"])?;
        let shared = self.find("abstractNum", shared_id)?;
        let at = |of: Node<'a, 'a>, level| of.children().find(|it| number(*it, "ilvl") == Some(level));
        let format = |level| value(at(shared, level)?, &["numFmt"]);
        // Lists with one definition go on counting, unless one restarts.
        let restarts = list.descendants().any(|it| name(it) == "startOverride");
        let counts = self
            .counts
            .entry(if restarts { format!("list {id}") } else { shared_id.to_owned() })
            .or_default();
        counts[level] += 1;
        counts[level + 1..].fill(0);
        let mut label =
            if format(level)? == "bullet" { "-" } else { value(at(shared, level)?, &["lvlText"])? }
                .to_owned();
        for (outer, count) in counts[..=level].iter().enumerate() {
            let start = at(list, outer)
                .and_then(|it| value(it, &["startOverride"]))
                .or_else(|| value(at(shared, outer)?, &["start"]));
            let number =
                count.saturating_sub(1).saturating_add(start.and_then(|it| it.parse().ok()).unwrap_or(1));
            let style = match format(outer) {
                Some("lowerLetter") => "a",
                Some("upperLetter") => "A",
                Some("lowerRoman") => "i",
                Some("upperRoman") => "I",
                _ => "1",
            };
            label = label.replace(&format!("%{}", outer + 1), &plain::numeral(number, style));
        }
        Some(format!("{}{label} ", "  ".repeat(level)))
    }
}

fn formats(run: Node<'_, '_>) -> impl Iterator<Item = Format> {
    let is_note = run.children().any(|it| name(it).ends_with("noteReference"));
    let settings =
        child(run, &["rPr"]).filter(|_| !is_note).into_iter().flat_map(|settings| settings.children());
    settings.filter_map(|setting| match (name(setting), attribute(setting, "val")) {
        (_, Some("0" | "false" | "off")) => None,
        ("vanish", _) => Some(Format::Hidden),
        ("strike" | "dstrike", _) => Some(Format::Struck),
        ("vertAlign", Some("superscript")) => Some(Format::Raised),
        ("vertAlign", Some("subscript")) => Some(Format::Lowered),
        _ => None,
    })
}
