//! Markdown as rich text that Qt can show without fetching anything.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};

/// An image becomes its description, HTML becomes text, and only web and mail links stay links.
pub fn render(markdown: &str) -> String {
    let mut is_link_kept = false;
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let safe = events.filter_map(|event| match event {
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::SoftBreak => Some(Event::HardBreak),
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            is_link_kept =
                ["https://", "http://", "mailto:"].iter().any(|scheme| dest_url.starts_with(scheme));
            is_link_kept.then_some(event)
        }
        Event::End(TagEnd::Link) => std::mem::take(&mut is_link_kept).then_some(event),
        other => Some(other),
    });
    let mut rich = String::new();
    html::push_html(&mut rich, safe);
    rich.replace("\n</code></pre>", "</code></pre>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_fetches_or_runs_survives() {
        for (markdown, expected) in [
            ("![cat](http://h/a.png)", "<p>cat</p>\n"),
            ("![cat][1]\n\n[1]: http://h/a.png", "<p>cat</p>\n"),
            ("a <img src=\"http://h\">", "<p>a &lt;img src=\"http://h\"&gt;</p>\n"),
            ("<table background=x>", "<p>&lt;table background=x&gt;</p>\n"),
            ("[run](file:///bin/sh) [web](https://h)", "<p>run <a href=\"https://h\">web</a></p>\n"),
        ] {
            assert_eq!(render(markdown), expected);
        }
    }
}
