use serde_json::{Value, json};
use zbus::object_server::SignalEmitter;

use crate::support::*;

const PORTAL: &str = "/org/freedesktop/portal/desktop";

/// The desktop's settings portal, with its colour scheme.
struct Portal(u32);

#[zbus::interface(name = "org.freedesktop.portal.Settings")]
impl Portal {
    fn read_one(&self, group: &str, key: &str) -> zbus::Variant<'static> {
        assert_eq!((group, key), ("org.freedesktop.appearance", "color-scheme"));
        self.0.into()
    }

    #[zbus(signal)]
    async fn setting_changed(
        emitter: &SignalEmitter<'_>,
        group: &str,
        key: &str,
        value: zbus::Variant<'_>,
    ) -> zbus::Result<()>;
}

async fn scheme_becomes(client: &mut Client, scheme: &str) {
    while <&str>::try_from(&client.changed("Scheme").await).unwrap() != scheme {}
}

#[tokio::test]
async fn it_follows_the_desktops_scheme_unless_the_config_fixes_one() {
    let (rig, _server, mut client) = Rig::running().await;
    let dark = rig.json(&["atmosphere"]).await;
    let desktop = rig.connect().await;
    desktop.object_server().at(PORTAL, Portal(2)).await.unwrap();
    desktop.request_name("org.freedesktop.portal.Desktop").await.unwrap();
    scheme_becomes(&mut client, "light").await;
    let light = rig.json(&["atmosphere"]).await;
    assert!(
        light["colors"]["surface"].as_str() > Some("#e0") && dark["colors"]["surface"].as_str() < Some("#30")
    );

    let portal = desktop.object_server().interface::<_, Portal>(PORTAL).await.unwrap();
    portal.get_mut().await.0 = 1;
    Portal::setting_changed(
        portal.signal_emitter(),
        "org.freedesktop.appearance",
        "color-scheme",
        1_u32.into(),
    )
    .await
    .unwrap();
    scheme_becomes(&mut client, "dark").await;
    rig.configure("[atmosphere]\nscheme = \"light\"");
    client.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap();
    assert_eq!(rig.json(&["atmosphere"]).await, light);
}

#[tokio::test]
async fn an_own_preset_is_saved_apart_from_the_config_and_written_for_others() {
    let rig = Rig::new().await;
    rig.configure("[atmosphere.presets]\n\"Kiln Glow\" = \"#c33\"");
    std::fs::rename(rig.path(".souveraine/config.toml"), rig.path("stowed.toml")).unwrap();
    std::os::unix::fs::symlink(rig.path("stowed.toml"), rig.path(".souveraine/config.toml")).unwrap();
    let config = rig.read("stowed.toml");
    rig.call("atmosphere", json!({"name": "kiln"})).await.unwrap();
    assert!(rig.path(".souveraine/config.toml").is_symlink() && rig.read("stowed.toml") == config);

    rig.configure("");
    let shown = rig.json(&["atmosphere"]).await;
    let saved: Value = serde_json::from_str(&rig.read(".souveraine/state/atmosphere.json")).unwrap();
    assert_eq!((&shown["name"], &shown["colors"]), (&json!("kiln_glow"), &saved["colors"]));
    let color = shown["colors"]["on_primary"].as_str().unwrap();
    assert_has(&rig.read(".souveraine/state/atmosphere.css"), &format!("  --on-primary: {color};"));
    assert_has(
        &rig.read(".souveraine/state/atmosphere.gtk.css"),
        &format!("@define-color on_primary {color};"),
    );
}

#[tokio::test]
async fn the_owner_can_hold_it_still() {
    let rig = Rig::new().await;
    rig.ok(&["atmosphere", "hold"]).await;
    assert_has(
        &rig.call("atmosphere", json!({"name": "neon"})).await.unwrap_err(),
        "holds the atmosphere still",
    );
    assert_eq!(
        rig.ok(&["atmosphere", "set", "mint"]).await,
        "The atmosphere is mint_tea, dark, and held still.\n"
    );
    rig.ok(&["atmosphere", "release"]).await;
    rig.call("atmosphere", json!({"name": "neon"})).await.unwrap();
}
