//! The text of an OpenDocument text, spreadsheet or presentation.

use std::collections::HashMap;

use roxmltree::{Document, Node};

use super::plain::{self, Format, MAX_REPEATS, PICTURE, attribute, child, name, number};

pub fn text(content: &str, styles: &str) -> Result<String, roxmltree::Error> {
    let (content, styles) = (Document::parse(content)?, Document::parse(styles)?);
    let sheets = [&styles, &content].into_iter().flat_map(|part| part.root_element().children());
    let defined = sheets.filter(|it| name(*it).ends_with("styles")).flat_map(|sheet| sheet.children());
    let by_name = defined.filter_map(|style| Some((attribute(style, "name")?, style)));
    let mut reader = Reader { styles: by_name.collect(), lists: Vec::new(), last_numbers: HashMap::new() };
    // A spreadsheet's header holds only the name of its sheet and the number of the page.
    let is_text = child(content.root_element(), &["body", "text"]).is_some();
    let margins = styles.descendants().filter(|it| is_text && matches!(name(*it), "header" | "footer"));
    Ok(plain::margins(margins.map(|margin| reader.inner(margin))) + &reader.inner(content.root()))
}

struct Reader<'a> {
    styles: HashMap<&'a str, Node<'a, 'a>>,
    /// The open lists, each with the name of its style and the number of its current item.
    lists: Vec<(&'a str, usize)>,
    /// Where the last list of each style and level ended.
    last_numbers: HashMap<(&'a str, usize), usize>,
}

impl<'a> Reader<'a> {
    fn inner(&mut self, node: Node<'a, 'a>) -> String {
        node.children().map(|child| self.read(child)).collect()
    }

    fn read(&mut self, node: Node<'a, 'a>) -> String {
        let repeats = |name| number(node, name).unwrap_or(1).min(MAX_REPEATS);
        match name(node) {
            _ if node.is_text() => words(node),
            "tracked-changes" | "annotation" | "automatic-styles" | "note-citation" => String::new(),
            "s" => " ".repeat(repeats("c")),
            "tab" => "\t".into(),
            "line-break" => "\n".into(),
            "frame" if child(node, &["object"]).is_some() => "[a formula or a chart that is left out]".into(),
            "image" => PICTURE.into(),
            "p" | "h" => self.formatted(node).trim_matches(' ').to_owned() + "\n",
            "span" => self.formatted(node),
            "a" => plain::link(self.inner(node), attribute(node, "href")),
            "note" => plain::note(&self.inner(node)),
            "list" => self.list(node),
            "list-item" => self.label(node) + &self.inner(node),
            "table" | "page" => {
                attribute(node, "name").map(|name| format!("[{name}]\n")).unwrap_or_default()
                    + &self.inner(node)
            }
            "table-row" => plain::row(&self.inner(node)).repeat(repeats("number-rows-repeated")),
            "table-cell" | "covered-table-cell" => {
                let shown = self.inner(node);
                let stored =
                    ["value", "date-value", "boolean-value"].into_iter().find_map(|it| attribute(node, it));
                plain::cell(stored.filter(|_| shown.trim().is_empty()).unwrap_or(&shown))
                    .repeat(repeats("number-columns-repeated"))
            }
            _ => self.inner(node),
        }
    }

    fn formatted(&mut self, node: Node<'a, 'a>) -> String {
        let style = attribute(node, "style-name")
            .and_then(|name| child(*self.styles.get(name)?, &["text-properties"]));
        let format = |setting: roxmltree::Attribute<'_, '_>| match (setting.name(), setting.value()) {
            ("display", "none") => Some(Format::Hidden),
            ("text-line-through-style", value) if value != "none" => Some(Format::Struck),
            ("text-position", value) if value.starts_with("sub") || value.starts_with('-') => {
                Some(Format::Lowered)
            }
            ("text-position", value) if !value.starts_with('0') => Some(Format::Raised),
            _ => None,
        };
        let formats = style.into_iter().flat_map(|style| style.attributes()).filter_map(format);
        formats.fold(self.inner(node), |text, format| format.apply(&text))
    }

    fn list(&mut self, node: Node<'a, 'a>) -> String {
        let style =
            attribute(node, "style-name").or(self.lists.last().map(|(outer, _)| *outer)).unwrap_or_default();
        let level = self.lists.len();
        let goes_on = attribute(node, "continue-numbering") == Some("true")
            || attribute(node, "continue-list").is_some();
        let start = self.level_style(style, level).and_then(|it| number(it, "start-value")).unwrap_or(1);
        let last = self.last_numbers.get(&(style, level)).copied().filter(|_| goes_on);
        self.lists.push((style, last.unwrap_or(start.saturating_sub(1))));
        let text = self.inner(node);
        self.last_numbers.extend(self.lists.pop().map(|(_, last)| ((style, level), last)));
        text
    }

    /// Returns the indent and the number or bullet of a list's item.
    fn label(&mut self, item: Node<'a, 'a>) -> String {
        // An item that only holds a deeper list has none.
        let has_text = item.first_element_child().is_some_and(|first| name(first) != "list");
        let Some((style, current)) = self.lists.last_mut().filter(|_| has_text) else { return String::new() };
        *current = number(item, "start-value").unwrap_or(current.saturating_add(1));
        let (style, level) = (*style, self.lists.len() - 1);
        let setting = |level, name| attribute(self.level_style(style, level)?, name);
        let shown = setting(level, "display-levels").and_then(|count| count.parse().ok()).unwrap_or(1);
        let numeral = |outer: usize| Some(plain::numeral(self.lists[outer].1, setting(outer, "num-format")?));
        let numerals: Vec<_> = ((level + 1).saturating_sub(shown)..=level).filter_map(numeral).collect();
        let [before, after] =
            ["num-prefix", "num-suffix"].map(|name| setting(level, name).unwrap_or_default());
        let label =
            if numerals.is_empty() { "-".into() } else { format!("{before}{}{after}", numerals.join(".")) };
        format!("{}{label} ", "  ".repeat(level))
    }

    fn level_style(&self, style: &str, level: usize) -> Option<Node<'a, 'a>> {
        self.styles.get(style)?.children().find(|it| number(*it, "level") == Some(level + 1))
    }
}

/// White space outside a paragraph only lays the XML out, and a line end inside one is a space.
fn words(text: Node<'_, '_>) -> String {
    let mut outer = text.ancestors().map(name);
    let holder = outer.find(|name| matches!(*name, "p" | "h" | "frame" | "note"));
    if matches!(holder, Some("p" | "h")) {
        text.text().unwrap_or_default().replace('\n', " ")
    } else {
        String::new()
    }
}
