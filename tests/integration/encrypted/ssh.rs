//! Sync through OpenSSH's client and a Dropbear server on loopback.

use std::os::fd::OwnedFd;
use std::process::Stdio;

use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::sync_all;
use crate::support::{Rig, assert_has};

/// Serves the home of `host` to the user `git`, and returns the port. Dropbear runs in a sandbox with its own list
/// of users, so it needs no root and reads no real home.
async fn serve(host: &Rig) -> (u16, AbortOnDropHandle<()>) {
    let home = host.path("").display().to_string();
    host.write("passwd", format!("git:x:4242:4242::{home}:/bin/sh\n"));
    host.sh("mkdir -m 700 .ssh && ssh-keygen -q -t ed25519 -N '' -f key && cp key.pub .ssh/authorized_keys")
        .await;
    host.sh("dropbearkey -t ed25519 -f host-key").await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut dropbear = host.command("bwrap");
    dropbear.args(["--unshare-user", "--uid", "4242", "--gid", "4242", "--dev-bind", "/", "/", "--ro-bind"]);
    dropbear.arg(host.path("passwd")).args(["/etc/passwd", "dropbear", "-i", "-s", "-r", "host-key"]);
    dropbear.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap())).stderr(Stdio::null());
    let accept = async move {
        let mut sessions = Vec::new();
        loop {
            let socket = listener.accept().await.unwrap().0.into_std().unwrap();
            socket.set_nonblocking(false).unwrap();
            let socket = OwnedFd::from(socket);
            sessions.push(dropbear.stdin(socket.try_clone().unwrap()).stdout(socket).spawn().unwrap());
            // The command would keep the socket open.
            dropbear.stdin(Stdio::null()).stdout(Stdio::null());
        }
    };
    (port, AbortOnDropHandle::new(tokio::spawn(accept)))
}

#[tokio::test]
async fn devices_join_talk_and_forget_over_ssh() {
    let (host, laptop, phone) = (Rig::new().await, Rig::new().await, Rig::new().await);
    let (port, _server) = serve(&host).await;
    let path = host.bare_repository("agent.git").await;
    let url = format!("ssh://git@127.0.0.1:{port}{path}");
    let use_key = |device: &Rig, key: &str| {
        let options = "-F none -o BatchMode=yes -o IdentitiesOnly=yes -o StrictHostKeyChecking=accept-new -o LogLevel=error";
        let (known, key) = (device.path("known"), host.path(key));
        let ssh = format!("ssh {options} -o UserKnownHostsFile={} -i {}", known.display(), key.display());
        device.write(".gitconfig", format!("[core]\nsshCommand = {ssh}\n"));
    };
    use_key(&laptop, "missing");
    assert_has(&laptop.fails(&["memory", "sync", "--all", &url]).await, "Permission denied");

    use_key(&laptop, "key");
    use_key(&phone, "key");
    laptop.ok(&["memory", "sync", "--all", &url]).await;
    laptop.admit_device(&phone, &url).await;
    phone.say("I saw Doctor Voss").await;
    sync_all(&[&phone, &laptop]).await;
    laptop.ok(&["memory", "forget", "Doctor Voss", "--yes"]).await;
    sync_all(&[&laptop, &phone]).await;
    assert_eq!(phone.said().await, ["I saw [forgotten]"]);
    assert_eq!(host.on_remote(&path, &["branch", "--format=%(refname:short)"]).await, "encrypted\nmain");
}
