use super::*;

fn installed(entries: &[(&str, &str)], variables: &[(&str, &str)]) -> (Apps, Environment) {
    let dir = tempfile::tempdir().unwrap();
    for (id, keys) in entries {
        let file = dir.path().join(format!("applications/{id}.desktop"));
        crate::base::disk::replace(&file, format!("[Desktop Entry]\nType=Application\n{keys}\n")).unwrap();
    }
    let dir = dir.path().to_str().unwrap();
    let environment =
        [("XDG_DATA_HOME", dir), ("XDG_DATA_DIRS", dir)].iter().chain(variables).copied().collect();
    (Apps::installed(&environment), environment)
}

fn apps(entries: &[(&str, &str)]) -> Apps {
    installed(entries, &[]).0
}

fn command(apps: &Apps, id: &str) -> Vec<String> {
    apps.get(id).unwrap().command().unwrap()
}

#[test]
fn an_exact_id_wins_and_an_ambiguous_name_gets_its_candidates() {
    let apps = apps(&[
        ("thunar", "Name=Thunar File Manager"),
        ("thunar-settings", "Name=File Manager Settings"),
        ("brave-browser", "Name=Brave Web Browser"),
        ("com.brave.Browser", "Name=Brave Browser"),
        ("org.gnome.Nautilus", "Name=Files"),
        ("gone", "Name=Gone\nHidden=true"),
    ]);
    for (asked, id) in [
        ("thunar", "thunar"),
        ("Thunar.desktop", "thunar"),
        ("files", "org.gnome.Nautilus"),
        ("nautilus", "org.gnome.Nautilus"),
    ] {
        assert_eq!(apps.resolve(asked).unwrap(), id);
    }
    assert_eq!(
        apps.resolve("brave").unwrap_err(),
        "\"brave\" could be brave-browser, com.brave.Browser; name one exactly"
    );
    assert!(apps.resolve("gone").is_err());
    assert!(apps.resolve("thunnar").unwrap_err().ends_with("the nearest is thunar"));
}

#[test]
fn an_exec_line_becomes_words_without_its_field_codes() {
    let apps = apps(&[
        (
            "org.example.Paint",
            "Name=Paint\nComment=Draw pictures\nExec=\"/opt/my paint\" --zoom=50%% %U\nStartupWMClass=painter",
        ),
        ("named", "Name=It's\nIcon=pot\nExec=x %i --title=%c \"sh -c %c\""),
        ("script", "Name=Script\nExec=sh -c \"foo 5%%f %U\" --file=%f a%20b"),
    ]);
    assert_eq!(command(&apps, "script"), ["sh", "-c", "foo 5%f ", "a%20b"]);
    assert_eq!(command(&apps, "org.example.Paint"), ["/opt/my paint", "--zoom=50%"]);
    assert_eq!(command(&apps, "named"), ["x", "--icon", "pot", "--title=It's", "sh -c \"It's\""]);
    assert_eq!(
        ["Painter", "paint", "other"].map(|it| apps.of_window(it)),
        ["org.example.Paint", "org.example.Paint", "other"]
    );
    assert_eq!(
        apps.search("draw"),
        json!([{"app": "org.example.Paint", "name": "Paint", "about": "Draw pictures"}])
    );
}

#[test]
fn an_app_is_found_by_its_name_in_the_users_language_and_in_english() {
    let entry =
        "Name=Files\nName[de]=Dateien\nName[sr]=Датотеке\nName[sr@latin]=Datoteke\nName[pt_BR]=Arquivos";
    for (variable, locale, name) in [
        ("LANG", "de_AT.UTF-8", "Dateien"),
        ("LC_MESSAGES", "sr_RS.UTF-8@latin", "Datoteke"),
        ("LANGUAGE", "eo:pt_BR:de", "Arquivos"),
        ("LANG", "C.UTF-8", "Files"),
    ] {
        let (apps, _) = installed(&[("nautilus", entry)], &[(variable, locale)]);
        assert_eq!(apps.get("nautilus").unwrap().name, name);
        for asked in [name, "files"] {
            assert_eq!(apps.resolve_strictly(asked).unwrap(), "nautilus");
            assert_eq!(apps.search(asked)[0]["name"], name);
        }
    }
}

#[test]
fn a_menu_has_only_what_is_for_this_desktop_and_can_start() {
    let entries = [
        ("a-plain", "Name=A\nExec=sh"),
        ("b-ours", "Name=B\r\nExec=sh\r\nOnlyShowIn=wlroots;\r\nTryExec=/bin/sh"),
        ("c.by.Bus", "Name=C\nDBusActivatable=true"),
        ("for-kde", "Name=D\nExec=sh\nOnlyShowIn=KDE;"),
        ("not-ours", "Name=E\nExec=sh\nNotShowIn=sway;\nOnlyShowIn=wlroots;"),
        ("tried", "Name=F\nExec=sh\nTryExec=no-such-program"),
        ("removed", "Name=G\nExec=no-such-program"),
        ("helper", "Name=H\nExec=sh\nNoDisplay=true"),
        ("link", "Name=I\nExec=sh\nType=Link"),
    ];
    let (apps, environment) = installed(&entries, &[("XDG_CURRENT_DESKTOP", "sway:wlroots")]);
    let ids: Vec<_> = apps.menu(&environment).iter().map(|app| &app.id).collect();
    assert_eq!(ids, ["a-plain", "b-ours", "c.by.Bus"]);
}

#[test]
fn entries_are_found_behind_links_and_read_however_they_were_saved() {
    let dir = tempfile::tempdir().unwrap();
    let entry = b"\xef\xbb\xbf# Mine\r\n[Desktop Entry]\r\n  # indented\r\nType = Application\r\nName=Big\\sPot\r\n\
        Comment[de]=T\xf6pfe\r\nKeywords=a\\;b;c;\r\nExec=sh -c \"echo \\\"a\\\\\\\\b\\\"\"\r\n[Desktop Action x]\r\nName=X";
    crate::base::disk::replace(&dir.path().join("store/kiln/pot.desktop"), entry).unwrap();
    std::os::unix::fs::symlink("store", dir.path().join("applications")).unwrap();
    let dir = dir.path().to_str().unwrap();
    let apps = Apps::installed(&[("XDG_DATA_HOME", dir), ("XDG_DATA_DIRS", dir)].into_iter().collect());
    assert_eq!(apps.resolve("big pot").unwrap(), "kiln-pot");
    assert_eq!(command(&apps, "kiln-pot"), ["sh", "-c", r#"echo "a\b""#]);
}
