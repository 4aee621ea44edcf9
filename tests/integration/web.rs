//! Reading pages whole, and searching the web.

use std::fmt::Write as _;
use std::io::Write as _;

use serde_json::{Value, json};

use crate::support::*;

fn page(content_type: &str, body: impl AsRef<[u8]>) -> Reply {
    Reply::http(200, &format!("content-type: {content_type}\r\n"), body.as_ref())
}

async fn fetch(rig: &Rig, site: &Model, reply: Reply) -> Value {
    site.script_at("/", [reply]);
    rig.surface("web.fetch", json!({"url": site.url})).await
}

#[tokio::test]
async fn an_agent_that_follows_next_gets_every_paragraph_in_any_window() {
    for (window, words) in [(8192, "The \"kiln\" is hot. "), (200_000, "窑炉很热，釉料正在熔化。")]
    {
        let (rig, site) = (Rig::new().await, Model::start().await);
        rig.configure(&format!("context_window = {window}\n[policy]\n\"web.fetch\" = \"allow\""));
        let mut html = String::new();
        for number in 0..60 {
            write!(html, "<p>{number}: {}</p>", words.repeat(20).trim()).unwrap();
        }
        site.always("/", page("text/html", &html));
        let (mut text, mut next, mut parts) = (String::new(), json!(0), 0);
        while !next.is_null() {
            let call =
                json!({"command": "call", "method": "web.fetch", "args": {"url": site.url, "offset": next}});
            let output = rig.call("surface", call).await.unwrap();
            let outcome: Value =
                serde_json::from_str(output.lines().find(|line| line.starts_with('{')).unwrap()).unwrap();
            text += outcome["result"]["text"].as_str().unwrap();
            (next, parts) = (outcome["result"]["next"].clone(), parts + 1);
        }
        let expected: Vec<_> =
            (0..60).map(|number| format!("{number}: {}", words.repeat(20).trim())).collect();
        assert!(parts > 1 && text == expected.join("\n\n"), "{parts} parts: {text}");
    }
}

#[tokio::test]
async fn a_table_keeps_its_rows_and_columns_and_a_link_its_target() {
    let (rig, site) = (Rig::new().await, Model::start().await);
    let html = "<base href='/a/b/'><p>See <a href='../cones?a=1'>the cones </a>first.<table><caption>Firings</caption>
        <tr><td>Day<td>Cone<td>Note
        <tr><td rowspan=2>Mon<td><td><p>a|b<p>c
        <tr><td colspan=2>none</table><img alt='A kiln' src='data:image/png;base64,AAAA'>";
    let expected = format!(
        "See [the cones]({}/a/cones?a=1) first.\n\nFirings\n| Day | Cone | Note |\n| Mon |  | a\\|b c |\n\
         | (as above) | none | (as left) |\n\nA kiln",
        site.url
    );
    assert_eq!(fetch(&rig, &site, page("text/html", html)).await["result"]["text"], expected);

    let repeated = format!("<p><a href='/{}'>x{}", "a".repeat(500_000), "<p>x".repeat(2000));
    site.script_at("/", [page("text/html", repeated)]);
    assert_eq!(
        rig.surface("web.fetch", json!({"url": site.url, "offset": 5 << 20})).await["result"]["text"],
        ""
    );
}

#[tokio::test]
async fn a_page_is_decoded_as_a_browser_would_or_is_refused() {
    let (rig, site) = (Rig::new().await, Model::start().await);
    let russian = "Печь нагревается, и глазурь медленно плавится.";
    let legacy = &*encoding_rs::WINDOWS_1251.encode(russian).0;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(russian.as_bytes()).unwrap();
    let late = format!(
        "<!--{}--><meta http-equiv=Content-Type content='text/html; charset=cp1251'>",
        "x".repeat(2000)
    );
    for reply in [
        Reply::http(200, "content-type: text/html\r\ncontent-encoding: gzip\r\n", gzip.finish().unwrap()),
        page("text/html; Charset=\"Windows-1251\"", legacy),
        page("text/plain", legacy),
        page("text/html", [late.as_bytes(), legacy].concat()),
        page("text/html", format!("<meta charset=utf-16>{russian}")),
        page("text/html", format!("<script src='a?charset=latin1'></script>{russian}")),
        page(
            "text/plain",
            "\u{feff}"
                .encode_utf16()
                .chain(russian.encode_utf16())
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>(),
        ),
    ] {
        assert_eq!(fetch(&rig, &site, reply).await["result"]["text"], russian);
    }
    assert_has(
        &fetch(&rig, &site, page("text/plain; charset=utf-8", legacy)).await.to_string(),
        "bytes that are not UTF-8",
    );
    let word = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
    for (reply, why) in [
        (page(word, b"PK\x03\x04\x14\0"), "damaged"),
        (page("audio/ogg", b"OggS\0\x02"), "not text"),
        (Reply::http(200, "content-encoding: zstd\r\n", "noise"), "compressed as zstd"),
        (page("text/html", "<div/>".repeat(5000)), "cannot be read"),
    ] {
        assert_has(fetch(&rig, &site, reply).await["reason"].as_str().unwrap(), why);
    }
}

#[tokio::test]
async fn search_says_how_to_get_it_and_then_works_with_either_provider() {
    let (rig, server) = (Rig::new().await, Model::start().await);
    let search = async || rig.surface("web.search", json!({"query": "cone 6 & glaze"})).await;
    assert_has(search().await["reason"].as_str().unwrap(), "souveraine init");

    let found = json!([{"title": "Cones", "url": "https://example.org/", "text": "Six is hot."}]);
    let hit = json!({"title": "Cones", "url": "https://example.org/", "content": "Six is hot.", "description": "Six is hot."});
    rig.configure(&format!("[web_search]\nprovider = \"searxng\"\nurl = \"{}\"", server.url));
    server.script_at(
        "/search?q=cone+6+%26+glaze&format=json",
        [
            page("application/json", json!({"results": [hit]}).to_string()),
            Reply::http(403, "", ""),
            page("application/json", r#"{"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}"#),
        ],
    );
    assert_eq!(search().await["result"]["results"], found);
    assert_has(search().await["reason"].as_str().unwrap(), "add json to search.formats");
    assert_has(search().await["reason"].as_str().unwrap(), "CAPTCHA");

    rig.configure(&format!(
        "[web_search]\nprovider = \"brave\"\nurl = \"{}\"\napi_key = \"BSA-canary\"",
        server.url
    ));
    let path = "/res/v1/web/search?q=cone+6+%26+glaze&text_decorations=false";
    server.script_at(path, [page("application/json", json!({"web": {"results": [hit]}}).to_string())]);
    assert_eq!(search().await["result"]["results"], found);
    assert_eq!(server.requests_at(path)[0].headers["x-subscription-token"], "BSA-canary");
}
