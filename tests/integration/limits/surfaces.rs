//! Surfaces.

use super::*;

#[tokio::test]
async fn manifests() {
    let (rig, _server, client) = Rig::running().await;
    let list = async |manifest: String| {
        rig.write(".souveraine/surfaces/lamp.toml", manifest);
        run(&rig, &["surface", "list"]).await
    };
    let expect = |n| format!("{LAMP}expect = {{ at = \"/a\", equals = 1, within = {n} }}");
    holds(64 * KIB, "lamp", "at most 64 KiB", async |n| list(padded(LAMP, n)).await).await;
    holds(64, "xxx", "1 to 64 letters", async |n| list(LAMP.replace("lamp", &x(n))).await).await;
    holds(30, "lamp", "1 to 30 seconds", async |n| list(format!("{LAMP}timeout = {n}")).await).await;
    holds(10, "lamp", "0 to 10 seconds", async |n| list(expect(n)).await).await;
    holds(64 * KIB, "Ok(", "over 64 KiB", async |n| {
        let path = zbus::ObjectPath::try_from("/fan").unwrap();
        let body = (path, padded(r#"{"surface": "fan", "methods": {}}"#, n));
        format!("{:?}", client.call::<()>(ROOT, "Surfaces1.Register", &body).await)
    })
    .await;
}

#[tokio::test]
async fn surface_calls() {
    let rig = Rig::new().await;
    rig.write(".souveraine/surfaces/lamp.toml", LAMP);
    let say = async |n| rig.surface("lamp.say", json!({"text": x(n)})).await.to_string();
    holds(2 * KIB, "xxx", CLIPPED, async |n| {
        say(n).await;
        rig.json(&["trail"]).await.to_string()
    })
    .await;
    holds(64 * KIB, "unconfirmed", "over 64 KiB", &say).await;

    rig.write(".souveraine/surfaces/lamp.toml", LAMP.replace("true", "flood"));
    holds(MIB, "unconfirmed", "over 1 MiB", async |n| {
        rig.install("flood", &format!("yes | head -c {n}"));
        say(1).await
    })
    .await;

    for number in 0..21 {
        let entry = "[Desktop Entry]\nType=Application\nName=Pot\nExec=pot\n";
        rig.write(&format!("share/applications/pot{number}.desktop"), entry);
    }
    assert_eq!(
        rig.surface("apps.find", json!({"query": "pot"})).await["result"].as_array().unwrap().len(),
        20
    );
}

#[tokio::test]
async fn web_pages() {
    let (rig, site) = (Rig::new().await, Model::start().await);
    let fetch = async |kind: &str, page: String, offset: usize| {
        site.script_at("/", [Reply::http(200, &format!("content-type: text/{kind}\r\n"), page)]);
        rig.surface("web.fetch", json!({"url": site.url, "offset": offset})).await["result"].to_string()
    };
    for (tag, limit) in [("<div>", 512), ("<meta>", 40_000)] {
        holds(limit, "Last", "size limit", async |n| fetch("html", tag.repeat(n) + "Last", 0).await).await;
    }
    let end = fetch("plain", x(2 * MIB - 4) + "LastMore", 2 * MIB - 4).await;
    assert!(end.contains("Last") && !end.contains("More"), "{end}");
    // Each HTTP chunk is read separately, and here the first one ends exactly at the limit.
    holds(0, "xx", "size limit", async |n| {
        let chunks = format!("{:x}\r\n{}\r\n{}0\r\n\r\n", 2 * MIB, x(2 * MIB), "1\r\ny\r\n".repeat(n));
        site.script_at(
            "/",
            [Reply::http(200, "content-type: text/plain\r\ntransfer-encoding: chunked\r\n", chunks)],
        );
        rig.surface("web.fetch", json!({"url": site.url, "offset": 2 * MIB - 4})).await.to_string()
    })
    .await;
    holds(2048, "answered 404", "over 2048", async |n| {
        let url = format!("{}/{}", site.url, x(n - site.url.len() - 1));
        rig.surface("web.fetch", json!({"url": url})).await.to_string()
    })
    .await;
}

#[tokio::test]
async fn nested_arguments_in_the_trail() {
    let rig = Rig::new().await;
    assert_eq!(rig.surface("quiet.set", json!({"on": ["x".repeat(66_000)]})).await["status"], "refused");
    let trail = rig.read(".souveraine/state/trail.jsonl");
    assert!(trail.len() < 8000, "{}", trail.len());
    assert_has(&rig.ok(&["trail"]).await, "quiet.set");
}
