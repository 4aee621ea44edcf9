//! Renders Markdown as rich text that Qt can show without fetching anything or changing its meaning.

use linkify::{LinkFinder, LinkKind};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream, html};
use reqwest::Url;

const CJK_PUNCTUATION: [char; 13] =
    ['。', '，', '、', '；', '：', '！', '？', '（', '）', '「', '」', '【', '】'];

/// Renders Markdown as inert HTML. An image becomes its alt text, and raw HTML becomes plain text. Only web
/// and mail links stay links, and each shows its address.
pub fn render(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let events = Parser::new_ext(markdown, options);
    let mut events = TextMergeStream::new(events.filter_map(inert));
    let mut shown = Vec::new();
    let mut is_code = false;
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::Link { dest_url, link_type, .. }) => {
                let label = events.by_ref().take_while(|event| *event != Event::End(TagEnd::Link));
                let scheme = if link_type == pulldown_cmark::LinkType::Email { "mailto:" } else { "" };
                shown.extend(link(&format!("{scheme}{dest_url}"), label.collect()));
            }
            Event::Text(text) if !is_code => shown.extend(with_links(&text)),
            other => {
                is_code = matches!(other, Event::Start(Tag::CodeBlock(_)));
                shown.push(other);
            }
        }
    }
    to_html(shown).replace("\n</code></pre>", "</code></pre>")
}

/// Renders text that is not Markdown. Only its web addresses become links.
pub fn render_plain(text: &str) -> String {
    to_html(with_links(text))
}

fn to_html(events: Vec<Event<'_>>) -> String {
    let mut rich = String::new();
    html::push_html(&mut rich, events.into_iter());
    rich
}

/// Makes links of the web addresses in `text`. One in ASCII cannot disguise its host, so it stays as it was typed.
fn with_links(text: &str) -> Vec<Event<'static>> {
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Url]);
    // Chinese and Japanese put no space between an address and the punctuation after it.
    let clauses = text
        .split_inclusive(CJK_PUNCTUATION)
        .flat_map(|it| <[_; 2]>::from(it.split_at(it.trim_end_matches(CJK_PUNCTUATION).len())));
    let render = |span: linkify::Span| match span.kind().and_then(|_| safe_url(span.as_str())) {
        Some(url) => anchor(&url, if span.as_str().is_ascii() { span.as_str() } else { url.as_str() }).into(),
        None => vec![Event::Text(span.as_str().to_owned().into())],
    };
    clauses.flat_map(|clause| finder.spans(clause)).flat_map(render).collect()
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
        Event::TaskListMarker(is_done) => Event::Text(if is_done { "☑ " } else { "☐ " }.into()),
        Event::SoftBreak => Event::HardBreak,
        other => other,
    })
}

/// Renders a link. Only the address is clickable, and it is normalised as a browser would read it.
fn link<'a>(address: &str, mut label: Vec<Event<'a>>) -> Vec<Event<'a>> {
    let Some(url) = safe_url(address) else { return label };
    let anchor = anchor(&url, url.as_str());
    if matches!(&label[..], [Event::Text(text)] if address.trim_start_matches("mailto:") == &**text) {
        return anchor.into();
    }
    label.push(Event::Text(" (".into()));
    label.extend(anchor);
    label.push(Event::Text(")".into()));
    label
}

/// Refuses an address with a user name: https://bank.example@other.example disguises its real host.
fn safe_url(address: &str) -> Option<Url> {
    let url = Url::parse(address).ok()?;
    let has_login = !url.username().is_empty() || url.password().is_some();
    (["https", "http", "mailto"].contains(&url.scheme()) && !has_login).then_some(url)
}

fn anchor(url: &Url, text: &str) -> [Event<'static>; 3] {
    let href = url.as_str().replace('&', "&amp;").replace('"', "&quot;");
    [
        Event::InlineHtml(format!("<a href=\"{href}\">").into()),
        Event::Text(text.to_owned().into()),
        Event::InlineHtml("</a>".into()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_fetches_or_runs_survives() {
        for (markdown, expected) in [
            ("![cat](http://h/a.png)", "<p>cat</p>\n"),
            ("![cat][1]\n\n[1]: http://h/a.png", "<p>cat</p>\n"),
            ("a <img src=\"//h\">", "<p>a &lt;img src=\"//h\"&gt;</p>\n"),
            ("<img src=http://h>", "<p>&lt;img src=<a href=\"http://h/\">http://h</a>&gt;</p>\n"),
            ("<table background=x>", "<p>&lt;table background=x&gt;</p>\n"),
            ("[run](file:///bin/sh) [bank](https://bank@h)", "<p>run bank</p>\n"),
        ] {
            assert_eq!(render(markdown), expected);
        }
    }

    #[test]
    fn a_bare_address_is_a_link_except_in_code() {
        for (text, expected) in [
            (
                "See https://h/a_(b)?x=1&y=2.",
                r#"See <a href="https://h/a_(b)?x=1&amp;y=2">https://h/a_(b)?x=1&amp;y=2</a>."#,
            ),
            ("(https://h.org)", r#"(<a href="https://h.org/">https://h.org</a>)"#),
            ("见https://h/a。好", r#"见<a href="https://h/a">https://h/a</a>。好"#),
            ("https://bank@h/ file:///bin/sh", "https://bank@h/ file:///bin/sh"),
        ] {
            assert_eq!(render(text), format!("<p>{expected}</p>\n"));
            assert_eq!(render_plain(text), expected);
        }
        assert_eq!(
            render("- [x] https://h/"),
            "<ul>\n<li>☑ <a href=\"https://h/\">https://h/</a></li>\n</ul>\n"
        );
        assert!(!render("`https://h/a`\n```\nx\nhttps://h/b\n```").contains("<a"));
        assert_eq!(render_plain("*a*\n  <b>"), "*a*\n  &lt;b&gt;");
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
