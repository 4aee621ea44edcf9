//! Checks what the shell can do in this session: show its parts, and lock so that someone can unlock.

use std::path::Path;
use std::process::Stdio;

use crate::base::config::Environment;
use crate::base::protocol::{Dependency, Health};
use crate::base::{disk, sync::blocking};
use crate::device::body::wire::compositor::Compositor;
use crate::device::body::wire::{self, SourceError};

const PAM_FOLDERS: [&str; 3] = ["/etc/pam.d", "/usr/lib/pam.d", "/usr/etc/pam.d"];
/// The first is for people who want other rules for the lock than for a login.
const PAM_SERVICES: [&str; 2] = ["souveraine", "login"];

/// The PAM configuration that checks the password.
pub struct Pam {
    pub folder: &'static str,
    pub service: &'static str,
}

/// Why the shell must not lock.
pub struct Obstacle {
    pub reason: &'static str,
    fix: &'static str,
}

/// Returns the names of the compositor's global interfaces.
pub async fn protocols(environment: &Environment) -> Result<Vec<String>, SourceError> {
    Ok(Compositor::connect(environment).await?.desktop.protocols)
}

pub async fn check_lock(environment: &Environment) -> Result<Pam, Obstacle> {
    let obstacle = |reason, fix| Err(Obstacle { reason, fix });
    let may_lock = match protocols(environment).await {
        Ok(protocols) => protocols.iter().any(|name| name == "ext_session_lock_manager_v1"),
        // A machine that is swapping must lock too.
        Err(error) => error.health == Health::Silent,
    };
    if !may_lock {
        return obstacle(
            "this compositor does not let other programs lock the screen",
            "Use your desktop's own lock.",
        );
    }
    let Some(pam) = blocking(find_pam).await else {
        return obstacle(
            "PAM has no rules for a login",
            "Create /etc/pam.d/souveraine with your system's `auth` rules.",
        );
    };
    // PAM reads passwords through a setuid helper.
    if !rustix::process::getuid().is_root() && rustix::thread::no_new_privs() == Ok(true) {
        return obstacle(
            "passwords cannot be checked under NoNewPrivileges",
            "Start the shell from your compositor.",
        );
    }
    if lacks_password(environment).await {
        return obstacle("your account has no password", "Set one with `passwd`.");
    }
    Ok(pam)
}

/// Returns the rows of `doctor`. There are none outside a Wayland session.
pub async fn examine(environment: &Environment) -> Vec<Dependency> {
    let Ok(protocols) = protocols(environment).await else { return Vec::new() };
    let layer_shell = if protocols.iter().any(|name| name == "zwlr_layer_shell_v1") {
        Dependency::new("layer-shell", Health::Live, "the shell can show all its parts")
    } else {
        Dependency::new(
            "layer-shell",
            Health::Absent,
            "the shell shows only the conversation, as an ordinary window",
        )
        .fixed_by("The bar, the dock and the launcher need a compositor such as sway, Hyprland or labwc.")
    };
    let lock = match check_lock(environment).await {
        Ok(pam) => {
            Dependency::new("lock", Health::Live, format!("{}/{} unlocks it", pam.folder, pam.service))
        }
        Err(Obstacle { reason, fix }) => {
            Dependency::new("lock", Health::Absent, format!("the shell will not lock: {reason}"))
                .fixed_by(fix)
        }
    };
    vec![layer_shell, lock]
}

fn find_pam() -> Option<Pam> {
    let mut all =
        PAM_SERVICES.into_iter().flat_map(|service| PAM_FOLDERS.map(|folder| Pam { folder, service }));
    all.find(|pam| Path::new(pam.folder).join(pam.service).is_file())
}

/// Whether this is a local account whose password is empty or disabled. `passwd` knows nothing of the passwords of
/// LDAP or systemd-homed.
async fn lacks_password(environment: &Environment) -> bool {
    let mut passwd = environment.command("passwd");
    passwd.arg("-S").env("LC_ALL", "C").stdin(Stdio::null()).kill_on_drop(true);
    let Ok(output) = wire::in_time(async { Ok(passwd.output().await?) }).await else { return false };
    let accounts = blocking(|| disk::read_text(Path::new("/etc/passwd"))).await.ok().flatten();
    is_without_password(&String::from_utf8_lossy(&output.stdout), &accounts.unwrap_or_default())
}

fn is_without_password(status: &str, accounts: &str) -> bool {
    let [name, state, ..] = status.split_whitespace().collect::<Vec<_>>()[..] else { return false };
    ["L", "LK", "NP"].contains(&state) && accounts.lines().any(|line| line.split(':').next() == Some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_account_is_known_to_lack_a_password() {
        let accounts = "root:x:0:0::/root:/bin/sh\nann:x:1000:1000::/home/ann:/bin/sh\n";
        for (status, expected) in [
            ("ann P 2026-01-01 0 99999 7 -1", false),
            ("ann PS 2026-01-01 0 99999 7 -1 (Password set, SHA512 crypt.)", false),
            ("ann L 2026-01-01 0 99999 7 -1", true),
            ("ann NP 2026-01-01 0 99999 7 -1", true),
            ("an L", false),
            ("", false),
        ] {
            assert_eq!(is_without_password(status, accounts), expected, "{status}");
        }
    }
}
