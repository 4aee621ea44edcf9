//! Pictures: the ways in, the form in which they reach a model, and models that cannot see.

use std::collections::HashMap;

use image::{ImageFormat, Rgba, RgbaImage};
use serde_json::{Value, json};
use zbus::{OwnedVariant, Variant};

use crate::support::*;

async fn attach(rig: &Rig, file: &[u8]) -> Run {
    rig.write("picture", file);
    rig.run(&["ask", "--attach", "picture", "What is this?"]).await
}

fn last_sizes(model: &Model) -> Vec<(u32, u32)> {
    picture_sizes(&model.last_request().body)
}

#[tokio::test]
async fn an_attached_picture_and_one_that_is_read_reach_the_model_in_each_dialect() {
    let read = json!({"path": "b.png"});
    let tool_use = json!({"type": "tool_use", "id": "c1", "name": "read", "input": read});
    let call =
        json!({"type": "function_call", "call_id": "c1", "name": "read", "arguments": read.to_string()});
    let dialects: [(_, _, fn(&Value) -> _, _); 3] = [
        ("chat", CHAT_ROUTE, dialect_rules::mistral, [Reply::calls(&[("read", read)]), Reply::text("Seen.")]),
        (
            "responses",
            RESPONSES_ROUTE,
            dialect_rules::responses,
            [Reply::items(&[call]), Reply::items(&[message_item("Seen.")])],
        ),
        (
            "messages",
            MESSAGES_ROUTE,
            dialect_rules::messages,
            [Reply::blocks(&[tool_use]), Reply::blocks(&[text_block("Seen.")])],
        ),
    ];
    for (dialect, route, rules, replies) in dialects {
        let rig = Rig::in_project().await;
        rig.configure(&format!("dialect = {dialect:?}"));
        rig.model.act_as(route, rules, replies.into());
        rig.write("project/b.png", png(6, 2));
        let run = rig.pipe_bytes(&png(8, 4), &["ask"]).await;
        assert_eq!((run.code, &*run.out), (0, "Seen.\n"), "{dialect}: {run:?}");
        assert_eq!(
            picture_sizes(&rig.model.requests_at(route).pop().unwrap().body),
            [(8, 4), (6, 2)],
            "{dialect}"
        );
        assert_has(&rig.ok(&["usage", "--last"]).await, "[picture]");
        assert_has(&rig.ok(&["conversation", "show"]).await, "[1 picture attached from piped input]");
    }
}

#[tokio::test]
async fn a_photo_arrives_small_upright_and_without_its_location() {
    let rig = Rig::new().await;
    // The Exif data say "turn right", and then name a place.
    let exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0GPS 52.52N 13.40E";
    let mut photo = picture(3200, 160, ImageFormat::Jpeg);
    photo.splice(2..2, [&[0xff, 0xe1, 0, exif.len() as u8 + 2], &exif[..]].concat());
    assert_eq!(attach(&rig, &photo).await.code, 0);

    let sent = picture_files(&rig.model.last_request().body).remove(0);
    let pixels = image::load_from_memory(&sent).unwrap().to_rgb8();
    assert_eq!(pixels.dimensions(), (78, 1568));
    assert!(pixels[(40, 10)][0] > 200 && pixels[(40, 1500)][2] > 200);
    for file in files_below(&rig.path(".souveraine")).into_values().chain([sent]) {
        assert_lacks(&String::from_utf8_lossy(&file), "52.52N");
    }
}

#[tokio::test]
async fn each_usual_format_works_and_a_clear_ground_does_not_turn_black() {
    let rig = Rig::new().await;
    for format in [ImageFormat::Gif, ImageFormat::WebP, ImageFormat::Bmp, ImageFormat::Tiff] {
        assert_eq!(attach(&rig, &picture(8, 4, format)).await.code, 0, "{format:?}");
    }
    RgbaImage::from_fn(4, 4, |x, _| Rgba([0, 0, 0, if x == 0 { 255 } else { 0 }]))
        .save(rig.path("ink.png"))
        .unwrap();
    rig.ok(&["ask", "--attach", "ink.png"]).await;
    let sent = picture_files(&rig.model.last_request().body);
    let ink = image::load_from_memory(&sent[4]).unwrap().to_rgb8();
    assert_eq!((ink[(0, 0)].0, ink[(3, 3)].0), ([0; 3], [255; 3]));
}

#[tokio::test]
async fn any_other_binary_input_is_refused_by_name_and_nothing_is_sent() {
    let rig = Rig::in_project().await;
    for (file, cause) in [
        (&b"\x1f\x8b\x08\0\0\0\0\0"[..], "binary file of the type GZ"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "of the type HEIC"),
        (b"\x01\x02\0\x03", "of an unknown type"),
        (&png(8, 4)[..40], "the picture cannot be read"),
    ] {
        let run = rig.pipe_bytes(file, &["ask", "What is this?"]).await;
        assert!(run.code == 1 && run.err.contains(cause), "{run:?}");
    }
    assert_has(
        &rig.fails(&["ask", "--attach", "missing.png"]).await,
        "missing.png cannot be attached: No such file",
    );
    assert_has(&rig.fails(&["ask", "--attach", "."]).await, "it is a folder");
    assert!(rig.model.all_requests().is_empty());
}

#[tokio::test]
async fn a_model_that_refuses_pictures_still_answers_and_the_person_is_told() {
    let rig = Rig::new().await;
    let blind = |request: &Request| match picture_files(&request.body).len() {
        0 => Reply::text("Blind."),
        _ => Reply::error(500, "image input is not supported"),
    };
    rig.model.play_all(blind);
    let run = attach(&rig, &png(8, 4)).await;
    assert_eq!((run.code, &*run.out), (0, "Blind.\n"));
    assert_has(&run.err, "This model cannot see pictures");
    assert_has(rig.model.last_request().last(), "You cannot see the pictures");
    assert_eq!(rig.ok(&["ask", "And now?"]).await, "Blind.\n");
}

#[tokio::test]
async fn an_earlier_picture_that_is_refused_does_not_cost_the_new_one() {
    let rig = Rig::new().await;
    attach(&rig, &png(8, 4)).await;
    rig.model.script([Reply::error(400, "one picture at most")]);
    assert_eq!(attach(&rig, &png(6, 2)).await.code, 0);
    assert_eq!(last_sizes(&rig.model), [(6, 2)]);
}

#[tokio::test]
async fn the_model_for_seeing_takes_over_while_the_talk_is_about_a_picture() {
    let (rig, eyes) = (Rig::new().await, Model::start().await);
    let listed =
        json!({"id": "scripted", "context_length": 32_000, "architecture": {"input_modalities": ["text"]}});
    rig.model.always("/v1/models", Reply::json(200, &json!({"data": [listed]})));
    rig.configure(&format!("vision_model = \"eyes:big\"\n[providers.eyes]\nbase_url = \"{}\"", eyes.url));
    eyes.always(CHAT_ROUTE, Reply::text("Red and blue."));
    let run = attach(&rig, &png(8, 4)).await;
    assert_has(&run.err, "scripted cannot see pictures, so eyes:big takes over");
    assert_eq!((&*run.out, last_sizes(&eyes)), ("Red and blue.\n", vec![(8, 4)]));
    assert_eq!(rig.ok(&["ask", "Sure?"]).await, "Red and blue.\n");
    assert_eq!(rig.ok(&["ask", "Something else"]).await, "ok\n");
    assert_eq!((rig.model.requests().len(), last_sizes(&rig.model)), (1, vec![]));
}

#[tokio::test]
async fn pictures_count_against_the_window() {
    let rig = Rig::new().await;
    rig.configure("context_window = 4096");
    rig.write("a.png", png(900, 900));
    rig.write("b.png", png(900, 800));
    let run = rig.run(&["ask", "--attach", "a.png", "--attach", "b.png", "Compare"]).await;
    assert_has(&run.err, "only the last 1 fit");
    assert_eq!(last_sizes(&rig.model), [(900, 800)]);
}

#[tokio::test]
async fn an_incognito_picture_is_seen_and_never_stored() {
    let rig = Rig::new().await;
    assert_eq!(rig.pipe_bytes(&png(8, 4), &["ask", "--incognito"]).await.code, 0);
    assert_eq!(last_sizes(&rig.model), [(8, 4)]);
    assert!(files_below(&rig.path(".souveraine")).values().all(|file| !file.starts_with(b"\x89PNG")));
}

#[tokio::test]
async fn an_http_client_sends_a_picture_once_and_no_address_is_fetched() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("chat").await;
    let model = rig.json(&["agent", "show"]).await["id"].take();
    let user =
        |url: &str| json!({"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]});
    let first = user(&format!("data:image/png;base64,{}", base64(&png(8, 4))));
    let again = json!([first, {"role": "assistant", "content": "ok"}, {"role": "user", "content": "Sure?"}]);
    let edited =
        json!([first, {"role": "assistant", "content": "A cat"}, {"role": "user", "content": "Sure?"}]);
    for messages in [json!([first]), again, edited] {
        api.ok("POST /v1/chat/completions", json!({"model": model, "messages": messages})).await;
        assert_eq!(last_sizes(&rig.model), [(8, 4)]);
    }
    let source = json!({"type": "base64", "media_type": "image/png", "data": base64(&png(6, 2))});
    api.ok("POST @/messages", json!({"input": [{"type": "image", "source": source}]})).await;
    assert_eq!(last_sizes(&rig.model), [(6, 2)]);

    for (url, cause) in
        [(&*rig.model.url, "no address is fetched"), ("data:image/png;base64,aGk=", "not a picture")]
    {
        let (status, text) =
            api.send("POST /v1/chat/completions", json!({"model": model, "messages": [user(url)]})).await;
        assert!((400..500).contains(&status) && text.contains(cause), "{status} {text}");
    }
}

#[tokio::test]
async fn a_fetched_picture_is_seen_whatever_its_server_calls_it() {
    let (rig, site) = (Rig::new().await, Model::start().await);
    rig.configure("[policy]\n\"web.fetch\" = \"allow\"");
    site.always("/", Reply::http(200, "content-type: application/octet-stream\r\n", png(8, 4)));
    let (tool, arguments) = fetch(&site.url);
    assert_has(&rig.call(tool, arguments).await.unwrap(), r#""pictures":1"#);
    assert_eq!(last_sizes(&rig.model), [(8, 4)]);
}

#[tokio::test]
async fn the_screen_is_seen_with_consent_each_time_and_never_when_locked_or_in_the_background() {
    let rig = Rig::new().await;
    rig.configure("[policy]\n\"*\" = \"allow\"");
    rig.write("screen.png", png(8, 4));
    rig.install("grim", "cat ~/screen.png");
    let (mut desktop, _server) = (Desktop::start(&rig).await, rig.start().await);
    let look = || json!({"command": "call", "method": "screen.look"});
    let (request, output) = rig.call_and_answer("surface", look(), &["allow"]).await;
    assert!(request["always"].is_null() && output.is_ok(), "{request} {output:?}");
    assert_eq!(last_sizes(&rig.model), [(8, 4)]);
    assert!(rig.entries("tool_result").await[0]["outside"].is_string());
    while !desktop.next().await.title.contains("A picture of your screen was taken") {}
    assert!(rig.call_and_answer("surface", look(), &["deny"]).await.1.is_err());

    for role in ["background", "app:all"] {
        assert_has(
            &rig.fails(&["surface", "call", "screen.look", "--as", role]).await,
            "only possible in a conversation",
        );
    }
    rig.client().await.report("locked", true).await.unwrap();
    assert_has(&rig.call("surface", look()).await.unwrap_err(), "the session is locked");
}

/// A desktop portal that answers with this file.
struct Portal(std::path::PathBuf);

#[zbus::interface(name = "org.freedesktop.portal.Screenshot")]
impl Portal {
    async fn screenshot(
        &self,
        parent: &str,
        options: HashMap<String, OwnedVariant>,
        #[zbus(connection)] bus: &zbus::Connection,
    ) -> zbus::OwnedObjectPath {
        assert!(parent.is_empty() && options.contains_key("interactive"));
        let request = "/org/freedesktop/portal/desktop/request/1/t";
        let results = HashMap::from([(
            "uri",
            Variant::from(format!("file://{}", self.0.display()).replace(' ', "%20")),
        )]);
        bus.emit_signal(
            None::<&str>,
            request,
            "org.freedesktop.portal.Request",
            "Response",
            &(0u32, results),
        )
        .await
        .unwrap();
        request.try_into().unwrap()
    }
}

#[tokio::test]
async fn without_grim_the_portal_takes_the_picture_and_its_file_does_not_stay() {
    let rig = Rig::new().await;
    rig.install("grim", "exit 1");
    assert_eq!(rig.surface("screen.look", json!({})).await["code"], "unavailable");
    rig.write("a shot.png", png(8, 4));
    let bus = rig.connect().await;
    bus.object_server().at("/org/freedesktop/portal/desktop", Portal(rig.path("a shot.png"))).await.unwrap();
    bus.request_name("org.freedesktop.portal.Desktop").await.unwrap();
    assert!(rig.surface("screen.look", json!({})).await["result"]["pictures"][0].is_string());
    assert!(!rig.path("a shot.png").exists());
}
