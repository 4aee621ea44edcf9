//! Starts a command's process, collects its output, and ends it with all that it has started.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use tokio::io::{AsyncReadExt, Interest};
use tokio::net::unix::pipe::Receiver;
use tokio::net::{TcpListener, UnixStream};
use tokio::process::{Child, Command};
use tokio_util::task::AbortOnDropHandle;

use super::wire::MAX_PORTS;
use crate::base::process::ProcessGroup;
use crate::base::sync::Locked;
use crate::base::text::HeadAndTail;

const MAX_OUTPUT: usize = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Exited(ExitStatus),
    TimedOut,
    Stopped,
}

/// A command's output, which can be read while it runs. Clones share it.
#[derive(Clone)]
pub struct OutputBuffer(Arc<Mutex<HeadAndTail>>);

impl Default for OutputBuffer {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(HeadAndTail::new(MAX_OUTPUT))))
    }
}

impl OutputBuffer {
    pub fn push(&self, bytes: &[u8]) {
        self.0.locked().push(bytes);
    }

    pub fn text(&self) -> String {
        self.0.locked().clone().finish()
    }
}

pub struct Process {
    pub child: Child,
    group: ProcessGroup,
    reading: AbortOnDropHandle<()>,
}

impl Process {
    pub fn spawn(mut command: Command, output: OutputBuffer) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let child =
            command.stdout(writer.try_clone()?).stderr(writer).process_group(0).kill_on_drop(true).spawn()?;
        let mut reader = Receiver::from_owned_fd(OwnedFd::from(reader))?;
        let reading = tokio::spawn(async move {
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(count @ 1..) = reader.read(&mut buffer).await {
                output.push(&buffer[..count]);
            }
        });
        Ok(Self { group: ProcessGroup::of(&child), child, reading: AbortOnDropHandle::new(reading) })
    }

    /// Ends whatever still runs, and waits for the last output.
    pub async fn finish(self) {
        drop(self.group);
        // Without a sandbox, a process that left the group can hold the pipe open.
        let _ = tokio::time::timeout(Duration::from_secs(1), self.reading).await;
    }
}

/// Receives the sockets that listen inside the sandbox. There are none if the sandbox did not start.
pub async fn receive_listeners(socket: UnixStream) -> io::Result<Vec<TcpListener>> {
    let receive = || {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_PORTS + 2))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        rustix::net::recvmsg(
            &socket,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let Some(RecvAncillaryMessage::ScmRights(descriptors)) = control.drain().next() else {
            return Ok(Vec::new());
        };
        Ok(descriptors.map(std::net::TcpListener::from).collect())
    };
    let listeners: Vec<_> = socket.async_io(Interest::READABLE, receive).await?;
    listeners
        .into_iter()
        .map(|it| it.set_nonblocking(true).and_then(|()| TcpListener::from_std(it)))
        .collect()
}
