//! Reminders that are set on a remote, and show on the machine from which they were set.

use rustix::process::Signal;

use crate::support::*;

/// Returns a laptop, and the running service that it knows as the remote `home`.
async fn laptop_and_home() -> (Rig, Rig, Server) {
    let (laptop, (home, server, _)) = (Rig::new().await, Rig::running().await);
    let api = home.api("owner").await;
    let added = laptop.pipe(&api.token, &["remote", "add", "home", &api.url]).await;
    assert_eq!((added.code, added.err.as_str()), (0, ""));
    (laptop, home, server)
}

async fn remind(laptop: &Rig, when: &str, text: &str) -> String {
    laptop.ok(&["--remote", "home", "remind", when, text]).await
}

async fn texts(rig: &Rig) -> Vec<String> {
    let jobs = rig.json(&["schedule", "list"]).await;
    jobs.as_array().unwrap().iter().map(|job| job["text"].as_str().unwrap().to_owned()).collect()
}

async fn comes_to_list(rig: &Rig, wanted: &[&str]) {
    soon(&format!("the list {wanted:?}"), async { while texts(rig).await != wanted {} }).await;
}

#[tokio::test]
async fn it_shows_on_both_machines_and_done_on_either_ends_it() {
    let (laptop, home, _home_server) = laptop_and_home().await;
    let mut server = laptop.start().await;
    let (mut here, mut there) = (Desktop::start(&laptop).await, Desktop::start(&home).await);
    assert_has(&remind(&laptop, "now", "Bread").await, "It shows here too");
    let (shown, original) = (here.next().await, there.next().await);
    assert_eq!((shown.text.as_str(), original.text.as_str()), ("Bread", "Bread"));
    server.logs("following the reminders of the remote home").await;
    soon("its file to go", async { while home.json(&["schedule", "list"]).await[0]["file"] != "" {} }).await;
    here.press(shown.number, "done").await;
    assert_eq!(soon("it to close there", there.closed.recv()).await, Some(original.number));

    remind(&laptop, "in 1 second", "Pills").await;
    let (shown, original) = (here.next().await, there.next().await);
    there.press(original.number, "done").await;
    assert_eq!(soon("it to close here", here.closed.recv()).await, Some(shown.number));
}

#[tokio::test]
async fn a_cancel_reaches_the_copy_from_wherever_it_is_made() {
    let (laptop, home, _home_server) = laptop_and_home().await;
    let server = laptop.start().await;
    for (when, text) in
        [("in 1 hour", "Bread"), ("every 2 hours", "Pills"), ("in 3 hours", "Bins"), ("next unlock", "Keys")]
    {
        remind(&laptop, when, text).await;
    }
    assert_has(&laptop.ok(&["schedule", "list"]).await, "@home");
    laptop.ok(&["--remote", "home", "schedule", "cancel", "bread"]).await;
    assert_eq!(texts(&laptop).await, ["Pills", "Bins", "Keys"]);
    home.ok(&["schedule", "cancel", "pills"]).await;
    comes_to_list(&laptop, &["Bins", "Keys"]).await;

    server.end(Signal::TERM).await;
    home.ok(&["schedule", "cancel", "bins"]).await;
    let _server = laptop.start().await;
    comes_to_list(&laptop, &["Keys"]).await;
}

#[tokio::test]
async fn the_copy_shows_while_the_remote_is_down() {
    let (laptop, _home, home_server) = laptop_and_home().await;
    let mut server = laptop.start().await;
    remind(&laptop, "when I lock", "Keys").await;
    home_server.end(Signal::KILL).await;
    server.logs("may still show here").await;
    let (mut desktop, client) = (Desktop::start(&laptop).await, laptop.client().await);
    client.report("locked", false).await.unwrap();
    laptop.ok(&["remind", "now", "Unlocked"]).await;
    let first = desktop.next().await.number;
    desktop.press(first, "done").await;
    client.report("locked", true).await.unwrap();
    desktop.next().await;
    client.report("locked", false).await.unwrap();
    assert_eq!(desktop.next().await.text, "Keys");
}

#[tokio::test]
async fn the_receipt_says_when_it_shows_only_on_the_remote() {
    let (laptop, home, _home_server) = laptop_and_home().await;
    let receipt = remind(&laptop, "in 1 hour", "Bread").await;
    assert_has(&receipt, "It shows only on home: no service is running on this machine.");
    assert_has(&receipt, "On home: No notification server is running");
    let _server = laptop.start().await;
    let receipt = remind(&laptop, "when ~/image.iso appears", "Stick").await;
    assert_has(&receipt, "It shows only on home: it waits for an event on that machine.");
    assert_eq!((texts(&laptop).await.len(), texts(&home).await.len()), (0, 2));
}
