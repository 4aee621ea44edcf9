//! Renders Markdown as styled, wrapped rows for a terminal.

use console::{Style, measure_text_width};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::cli::output::{inert, table_of};

pub fn render(markdown: &str, width: usize) -> Vec<String> {
    let mut page = Page { width, ..Page::default() };
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        page.add(event);
    }
    page.end_line();
    page.rows
}

#[derive(Default)]
struct Page {
    width: usize,
    rows: Vec<String>,
    line: String,
    styles: Vec<Style>,
    /// The prefixes of each row: quote bars and the indents of list items.
    margins: Vec<String>,
    /// The list marker that replaces the last margin on an item's first row.
    bullet: Option<String>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    table: Vec<Vec<String>>,
    is_code: bool,
}

impl Page {
    fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            // Code is not wrapped or indented, so that it can be copied.
            Event::Text(code) if self.is_code => {
                let rows = code
                    .lines()
                    .map(|row| Style::new().green().apply_to(inert(row).replace('\t', "    ")).to_string());
                self.rows.extend(rows);
            }
            Event::Code(code) => self.write(&code, &self.style().green()),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(&text, &self.style());
            }
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.begin_block();
                self.rows.push("─".repeat(self.width.min(40)));
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag<'_>) {
        if matches!(
            tag,
            Tag::Paragraph
                | Tag::Heading { .. }
                | Tag::BlockQuote(_)
                | Tag::CodeBlock(_)
                | Tag::Table(_)
                | Tag::HtmlBlock
        ) {
            self.begin_block();
        }
        match tag {
            Tag::Heading { .. } | Tag::Strong => self.styles.push(self.style().bold()),
            Tag::Emphasis => self.styles.push(self.style().italic()),
            Tag::Strikethrough => self.styles.push(self.style().strikethrough()),
            Tag::BlockQuote(_) => self.margins.push("│ ".into()),
            Tag::CodeBlock(_) => self.is_code = true,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            Tag::List(first) => {
                if self.lists.is_empty() {
                    self.begin_block();
                } else {
                    self.end_line();
                }
                self.lists.push(first);
            }
            Tag::Item => {
                let bullet = if let Some(Some(next)) = self.lists.last_mut() {
                    let number = *next;
                    *next += 1;
                    format!("{number}. ")
                } else {
                    "• ".to_owned()
                };
                self.margins.push(" ".repeat(measure_text_width(&bullet)));
                self.bullet = Some(bullet);
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Heading(_) | TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough => {
                self.styles.pop();
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                self.margins.pop();
            }
            TagEnd::CodeBlock => self.is_code = false,
            TagEnd::List(_) => {
                self.lists.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                if let Some(url) = self.links.pop().filter(|url| !self.line.contains(url)) {
                    self.write(&format!(" <{url}>"), &Style::new().dim());
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line);
                if let Some(row) = self.table.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::Table => self.rows.extend(table_of(&std::mem::take(&mut self.table))),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }

    /// Styles each word separately, so that no style spans a line break. It also strips control characters,
    /// which an entity such as `&#27;` can produce.
    fn write(&mut self, text: &str, style: &Style) {
        let text = inert(text).replace('\t', " ");
        let words: Vec<_> = text
            .split(' ')
            .map(|word| if word.is_empty() { String::new() } else { style.apply_to(word).to_string() })
            .collect();
        self.line.push_str(&words.join(" "));
    }

    fn begin_block(&mut self) {
        self.end_line();
        if self.bullet.is_none() && self.rows.last().is_some_and(|row| !row.is_empty()) {
            self.rows.push(String::new());
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            return;
        }
        let margin = self.margins.concat();
        let outer = &self.margins[..self.margins.len().saturating_sub(1)];
        let first = self.bullet.take().map_or_else(|| margin.clone(), |bullet| outer.concat() + &bullet);
        let options = textwrap::Options::new(self.width)
            .initial_indent(&first)
            .subsequent_indent(&margin)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
        self.rows.extend(textwrap::wrap(line.trim_end(), options).into_iter().map(Into::into));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn plain(markdown: &str) -> String {
        console::strip_ansi_codes(&render(markdown, 20).join("\n")).into_owned()
    }

    #[test]
    fn blocks_wrap_under_their_markers_and_code_does_not() {
        let markdown = "# Kiln\nIt **fires** on Fridays, late.\n\n1. load the shelves with care\n   - twice\n2. wait\n\n\
            ```\nfire --cone 6 --slow --hold\n```\n|a|long|\n|-|-|\n|one|2|";
        let expected = "Kiln\n\nIt fires on Fridays,\nlate.\n\n1. load the shelves\n   with care\n   • twice\n2. wait\n\n\
            fire --cone 6 --slow --hold\n\na    long\none  2";
        assert_eq!(plain(markdown), expected);
    }

    #[test]
    fn an_entity_cannot_smuggle_in_an_escape() {
        assert_eq!(render("a&#27;]0;b&#7;", 20), ["a]0;b"]);
    }
}

#[cfg(test)]
#[path = "../../testing/fuzz/markdown.rs"]
mod fuzz;
