//! Finds the user's ssh-agent. `SSH_AUTH_SOCK` is often set only in the terminal, or only after the service began.

use std::path::PathBuf;
use std::sync::Mutex;

use tokio::net::UnixStream;

use crate::base::config::Environment;
use crate::base::sync::Locked;

/// Where GNOME, Debian, Arch and gpg-agent put their agent, in the runtime folder.
const USUAL_SOCKETS: [&str; 6] =
    ["gcr/ssh", "keyring/ssh", "openssh_agent", "ssh-agent.socket", "ssh-agent", "gnupg/S.gpg-agent.ssh"];

#[derive(Default)]
pub struct SshAgent {
    /// The socket of the terminal that last synced. Automatic syncs use it too, for as long as it answers.
    of_terminal: Mutex<Option<PathBuf>>,
}

impl SshAgent {
    pub fn set(&self, socket: PathBuf) {
        *self.of_terminal.locked() = Some(socket);
    }

    /// Returns the first socket at which an agent listens.
    pub async fn find(&self, environment: &Environment) -> Option<PathBuf> {
        let of_terminal = self.of_terminal.locked().clone();
        let mut sockets: Vec<_> =
            of_terminal.into_iter().chain(environment.get("SSH_AUTH_SOCK").map(PathBuf::from)).collect();
        if let Some(runtime) = environment.get("XDG_RUNTIME_DIR") {
            sockets.extend(USUAL_SOCKETS.map(|socket| PathBuf::from(runtime).join(socket)));
        }
        for socket in sockets {
            if UnixStream::connect(&socket).await.is_ok() {
                return Some(socket);
            }
        }
        None
    }
}
