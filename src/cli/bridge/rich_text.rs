//! Renders Markdown as rich text that Qt can show without fetching anything or changing its meaning.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};
use reqwest::Url;

/// Renders Markdown as inert HTML. An image becomes its alt text, and raw HTML becomes plain text. Only web
/// and mail links stay links, and each shows its address.
pub fn render(markdown: &str) -> String {
    let mut events =
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).filter_map(inert);
    let mut shown = Vec::new();
    while let Some(event) = events.next() {
        let Event::Start(Tag::Link { dest_url, link_type, .. }) = event else {
            shown.push(event);
            continue;
        };
        let label = events.by_ref().take_while(|event| *event != Event::End(TagEnd::Link));
        let scheme = if link_type == pulldown_cmark::LinkType::Email { "mailto:" } else { "" };
        shown.extend(link(&format!("{scheme}{dest_url}"), label.collect()));
    }
    let mut rich = String::new();
    html::push_html(&mut rich, shown.into_iter());
    rich.replace("\n</code></pre>", "</code></pre>")
}

fn inert(event: Event<'_>) -> Option<Event<'_>> {
    Some(match event {
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => return None,
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        // Qt does not support <del>, and would show struck-out text as normal text.
        Event::Start(Tag::Strikethrough) => Event::InlineHtml("<s>".into()),
        Event::End(TagEnd::Strikethrough) => Event::InlineHtml("</s>".into()),
        Event::SoftBreak => Event::HardBreak,
        other => other,
    })
}

/// Renders a link. Only the address is clickable, and it is normalised as a browser would read it.
fn link<'a>(address: &str, mut label: Vec<Event<'a>>) -> Vec<Event<'a>> {
    // Refuse URLs with a user name: https://bank.example@other.example disguises its real host.
    let is_plain = |url: &Url| {
        ["https", "http", "mailto"].contains(&url.scheme())
            && url.username().is_empty()
            && url.password().is_none()
    };
    let Some(url) = Url::parse(address).ok().filter(is_plain) else { return label };
    let href = url.as_str().replace('&', "&amp;").replace('"', "&quot;");
    let anchor = [
        Event::InlineHtml(format!("<a href=\"{href}\">").into()),
        Event::Text(url.to_string().into()),
        Event::InlineHtml("</a>".into()),
    ];
    if matches!(&label[..], [Event::Text(text)] if address.trim_start_matches("mailto:") == &**text) {
        return anchor.into();
    }
    label.push(Event::Text(" (".into()));
    label.extend(anchor);
    label.push(Event::Text(")".into()));
    label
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
            ("[run](file:///bin/sh) [bank](https://bank@h)", "<p>run bank</p>\n"),
        ] {
            assert_eq!(render(markdown), expected);
        }
    }

    #[test]
    fn what_is_struck_out_shows_so_and_a_link_shows_where_it_leads() {
        for (markdown, expected) in [
            ("Take ~~20 mg~~ 10 mg", "Take <s>20 mg</s> 10 mg"),
            ("[web](https://h)", r#"web (<a href="https://h/">https://h/</a>)"#),
            ("[https://a/](https://b/)", r#"https://a/ (<a href="https://b/">https://b/</a>)"#),
            (
                "<https://аpple.example/>",
                r#"<a href="https://xn--pple-43d.example/">https://xn--pple-43d.example/</a>"#,
            ),
        ] {
            assert_eq!(render(markdown), format!("<p>{expected}</p>\n"));
        }
    }
}
