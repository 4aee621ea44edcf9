//! Compares `dbus/*.xml` with the running service. `UPDATE_DBUS=1 cargo test api` rewrites the files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::bridge::Bridge;
use crate::support::*;

const HEADER: &str = r#"<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">"#;

/// The file name and XML text of each Souveraine interface on one object.
async fn introspect(client: &Client, owner: &str, path: &str) -> Vec<(String, String)> {
    let reply = client.connection.call_method(
        Some(owner),
        path,
        Some("org.freedesktop.DBus.Introspectable"),
        "Introspect",
        &(),
    );
    let xml: String = reply.await.unwrap().body().deserialize().unwrap();
    let ours = xml.split("<interface name=\"").filter(|rest| rest.starts_with("org.souveraine."));
    let file = |rest: &str| {
        let (name, rest) = rest.split_once("\">").unwrap();
        let members: Vec<_> = rest.split("</interface>").next().unwrap().trim_end().lines().skip(1).collect();
        let indent = members[0].len() - members[0].trim_start().len() - 4;
        let members: Vec<_> = members.iter().map(|line| &line[indent..]).collect();
        (
            format!("{name}.xml"),
            format!(
                "{HEADER}\n<node>\n  <interface name=\"{name}\">\n{}\n  </interface>\n</node>\n",
                members.join("\n")
            ),
        )
    };
    ours.map(file).collect()
}

#[tokio::test]
async fn the_xml_files_are_what_the_service_and_the_bridge_serve() {
    let (rig, _server, client) = Rig::running().await;
    let mut live = BTreeMap::from_iter(introspect(&client, NAME, ROOT).await);
    let mut bridge = Bridge::start(&rig);
    bridge.next("online").await;
    bridge.provide_dock().await;
    for name in zbus::fdo::DBusProxy::new(&client.connection).await.unwrap().list_names().await.unwrap() {
        let credentials = zbus::fdo::DBusProxy::new(&client.connection)
            .await
            .unwrap()
            .get_connection_unix_process_id((&name).into())
            .await;
        if credentials.ok() == bridge.pid() {
            live.extend(introspect(&client, &name, "/").await);
        }
    }

    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("dbus");
    if std::env::var_os("UPDATE_DBUS").is_some() {
        for (name, xml) in &live {
            fs::write(dir.join(name), xml).unwrap();
        }
    }
    let files = fs::read_dir(&dir).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut files: Vec<_> = files.filter(|name| name.rsplit('.').next() == Some("xml")).collect();
    files.sort();
    assert_eq!(files, live.keys().cloned().collect::<Vec<_>>());
    for (name, xml) in &live {
        assert_eq!(fs::read_to_string(dir.join(name)).unwrap(), *xml, "{name} is out of date");
        for [before, line] in xml.lines().map(str::trim).collect::<Vec<_>>().array_windows() {
            let is_member = ["<method", "<signal", "<property"].iter().any(|tag| line.starts_with(tag));
            assert!(!is_member || *before == "-->", "{name} does not document {line}");
        }
    }
}

#[tokio::test]
async fn errors_have_stable_names() {
    let (_rig, _server, client) = Rig::running().await;
    let name = |result: zbus::Result<String>| result.unwrap_err().to_string();
    assert_has(
        &name(client.call(&client.agent, "Memory1.Read", &"nothing").await),
        "org.souveraine.Error.NotFound",
    );
    assert_has(
        &name(client.call(&client.agent, "Memory1.Read", &"../x").await),
        "org.souveraine.Error.InvalidArgument",
    );
    assert_has(
        &name(client.call(&client.agent, "Agent1.Stop", &"turn-0").await),
        "org.souveraine.Error.NotFound",
    );
}

#[tokio::test]
async fn a_nul_in_a_file_does_not_disconnect_the_service_from_the_bus() {
    let (rig, _server, client) = Rig::running().await;
    rig.write(".souveraine/surfaces/broken.toml", "\"a\\u0000b\" = 1\n");
    let faults: Vec<String> = client.call(ROOT, "Surfaces1.ListFaults", &()).await.unwrap();
    assert_has(&faults.concat(), "a\u{fffd}b");
    rig.write(".souveraine/config.toml", "[policy]\n\"dock.*\" = \"al\\u0000low\"\n");
    let refusal = client.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap_err();
    assert_has(&refusal.to_string(), "org.souveraine.Error.InvalidArgument");
}
