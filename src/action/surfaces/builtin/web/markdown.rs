//! Converts HTML to Markdown in which each link and each row of a table can be read without the rest of the page.

use std::io;
use std::sync::{Arc, Mutex};

use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};
use reqwest::Url;

use crate::base::sync::Locked;

/// The most columns that cells spanning several rows or columns may fill in a row.
const MAX_SPANNED: usize = 32;
/// A longer cell is taken for a part of the page's layout, and keeps its lines.
const MAX_CELL_BYTES: usize = 1000;

/// The parser repeats an unclosed link in each paragraph, so a small page could yield addresses without end.
const MAX_ADDRESS_BYTES: usize = 4 << 20;

/// Makes the addresses of a page's links whole.
struct Addresses {
    base: Url,
    bytes_left: usize,
}

impl Addresses {
    fn resolve(&mut self, element: &Element<'_>) -> Option<Url> {
        let href = element.node.attr("href").filter(|href| !href.starts_with('#'))?;
        self.bytes_left = self.bytes_left.checked_sub(href.len() + self.base.as_str().len())?;
        self.base.join(&href).ok().filter(|target| !["javascript", "data"].contains(&target.scheme()))
    }
}

pub fn from_html(html: &str, url: &Url, max_depth: usize) -> io::Result<String> {
    // The parser adds `html`, `body` and the like.
    let options =
        Options { nesting_depth_limit: NestingDepthLimit::Error(max_depth + 8), ..Options::default() };
    let addresses = Arc::new(Mutex::new(Addresses { base: url.clone(), bytes_left: MAX_ADDRESS_BYTES }));
    let shared = addresses.clone();
    let set_base = move |_: &dyn Handlers, element: &Element<'_>| {
        let mut addresses = shared.locked();
        addresses.base = addresses.resolve(element)?;
        None
    };
    HtmlToMarkdown::builder()
        .options(options)
        .scripting_enabled(false)
        .skip_tags(vec!["script", "style", "svg", "template", "iframe"])
        .add_handler(vec!["base"], set_base)
        .add_handler(vec!["a"], move |handlers: &dyn Handlers, element: &Element<'_>| {
            let target = addresses.locked().resolve(element);
            Some(link(handlers.walk_children_content(element.node, element.context), target))
        })
        .add_handler(vec!["img"], |_: &dyn Handlers, element: &Element<'_>| {
            Some((&*element.node.attr("alt")?).into())
        })
        .add_handler(vec!["table"], |handlers: &dyn Handlers, element: &Element<'_>| {
            Some(table(handlers, element.node))
        })
        .build()
        .convert(html)
}

fn link(label: String, target: Option<Url>) -> HandlerResult {
    match target {
        Some(target) if !label.trim().is_empty() => {
            let (before, after) =
                (&label[..label.len() - label.trim_start().len()], &label[label.trim_end().len()..]);
            format!("{before}[{}]({target}){after}", label.trim()).into()
        }
        _ => label.into(),
    }
}

/// Writes a line for each row, whether or not the table has a header. Every value stays in its column.
fn table(handlers: &dyn Handlers, table: &Node<'_>) -> HandlerResult {
    let mut lines = Vec::new();
    for section in &table.children() {
        if section.tag_name() == Some("caption") {
            lines.push(cell_text(handlers, &section));
        }
        let mut rows_covered = [0; MAX_SPANNED];
        for node in section.children().iter().filter(|node| node.tag_name() == Some("tr")) {
            lines.push(format!("| {} |", row(handlers, &node, &mut rows_covered).join(" | ")));
        }
    }
    format!("\n\n{}\n\n", lines.join("\n")).into()
}

/// `rows_covered` says for each column how many more rows a cell above it spans.
fn row(handlers: &dyn Handlers, row: &Node<'_>, rows_covered: &mut [usize; MAX_SPANNED]) -> Vec<String> {
    let mut cells = Vec::new();
    for cell in row.children().iter().filter(|node| matches!(node.tag_name(), Some("td" | "th"))) {
        skip_covered(&mut cells, rows_covered);
        let span =
            |name| cell.attr(name).and_then(|count| count.trim().parse::<usize>().ok()).unwrap_or(1).max(1);
        let first = cells.len();
        cells.push(cell_text(handlers, &cell));
        cells.resize(
            first.saturating_add(span("colspan")).min(MAX_SPANNED).max(first + 1),
            "(as left)".into(),
        );
        rows_covered.get_mut(first..cells.len()).unwrap_or_default().fill(span("rowspan") - 1);
    }
    skip_covered(&mut cells, rows_covered);
    cells
}

fn skip_covered(cells: &mut Vec<String>, rows_covered: &mut [usize]) {
    while let Some(rows @ 1..) = rows_covered.get_mut(cells.len()) {
        *rows -= 1;
        cells.push("(as above)".into());
    }
}

fn cell_text(handlers: &dyn Handlers, cell: &Node<'_>) -> String {
    let text = handlers.walk_children_content(cell, Context::BLOCK);
    if text.len() > MAX_CELL_BYTES || text.contains("\n|") {
        return text;
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}
