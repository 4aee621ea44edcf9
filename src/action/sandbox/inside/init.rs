//! The sandbox's first process. It gives the service its listening sockets, and runs the script.

use std::ffi::OsString;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, WaitOptions};

use super::connects::Own;
use super::{git, renames, supervisor};
use crate::action::sandbox::wire::{
    CONTACT_VARIABLE, Contact, HELPERS, INIT, MAX_PORTS, SETUP_VARIABLE, Setup,
};
use crate::base::disk;

/// Returns the script's exit status, as a shell would report it.
pub fn run(arguments: &[OsString]) -> io::Result<u8> {
    let [script] = arguments else { return Err(io::Error::other("this is only for the sandbox")) };
    let Setup { token, has_network, ports, overlays } =
        serde_json::from_str(&std::env::var(SETUP_VARIABLE).map_err(io::Error::other)?)?;
    let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let passed: Vec<_> = ports.into_iter().filter_map(|port| listen(port).ok()).collect();
    let [proxy, requests] = [listen(0)?, listen(0)?];
    let contact = Contact {
        token,
        proxy_port: proxy.local_addr()?.port(),
        request_port: requests.local_addr()?.port(),
        git_core: find_git_core().unwrap_or_default(),
    };
    supervisor::start(Own::new(&overlays, has_network))?;
    let mut bash = Command::new("bash");
    bash.arg("-c").arg(script).stdin(Stdio::null()).env(CONTACT_VARIABLE, serde_json::to_string(&contact)?);
    bash.env_remove(SETUP_VARIABLE).envs(git::variables(&link_helpers(&contact.git_core)?));
    if !has_network {
        let address = format!("http://127.0.0.1:{}", contact.proxy_port);
        bash.envs(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &address)));
        bash.envs(["no_proxy", "NO_PROXY"].map(|name| (name, "localhost,127.0.0.1,::1")));
        bash.env("NODE_USE_ENV_PROXY", "1");
    }
    hand_over(&[proxy, requests].into_iter().chain(passed).collect::<Vec<_>>())?;
    wait_for(Pid::from_child(&bash.spawn()?)).inspect(|_| renames::finish())
}

fn find_git_core() -> Option<PathBuf> {
    let output = Command::new("git").arg("--exec-path").stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim_end().into())
}

/// Makes a copy of git's folder of helpers, in which ours replace those that need the user's keys.
fn link_helpers(git_core: &Path) -> io::Result<PathBuf> {
    let dir = Path::new(HELPERS).join("git-core");
    std::fs::create_dir(&dir)?;
    for name in git::HELPERS {
        symlink(Path::new(HELPERS).join(INIT), dir.join(name))?;
    }
    for real in disk::children(git_core)? {
        // It fails for the names that are ours.
        let _ = symlink(&real, dir.join(real.file_name().unwrap_or_default()));
    }
    Ok(dir)
}

/// Standard input is a socket whose other end the service holds.
fn hand_over(listeners: &[TcpListener]) -> io::Result<()> {
    let descriptors: Vec<_> = listeners.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_PORTS + 2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(io::stdin(), &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

/// As process 1, it also collects the processes whose parents have ended.
fn wait_for(script: Pid) -> io::Result<u8> {
    loop {
        if let Some((_, status)) =
            rustix::process::wait(WaitOptions::empty())?.filter(|(pid, _)| *pid == script)
        {
            let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
            return Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(1));
        }
    }
}
