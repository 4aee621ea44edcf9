//! Makes chosen system calls wait for another thread, with seccomp's user notifications. The crates for this
//! need libseccomp, and `seccompiler` does not have it.

#![expect(unsafe_code, reason = "these are the kernel's own calls")]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::{seccomp_data, seccomp_notif, seccomp_notif_resp, sock_filter, sock_fprog};

/// A system call that waits for its answer.
pub struct Call {
    id: u64,
    /// The id of the calling thread.
    pid: u32,
    pub number: i64,
    pub arguments: [u64; 6],
}

impl Call {
    /// Returns the caller's folder in `/proc`.
    pub fn process(&self) -> PathBuf {
        Path::new("/proc").join(self.pid.to_string())
    }

    /// Copies up to `max` bytes from the caller's memory.
    pub fn read(&self, address: u64, max: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; max];
        let length = File::open(self.process().join("mem"))?.read_at(&mut bytes, address)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Lets the kernel carry the call out. The caller may have changed its arguments by then.
    pub fn resume(&self, listener: &OwnedFd) {
        self.respond(listener, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Ends the call with `result`, without the kernel carrying it out.
    pub fn finish(&self, listener: &OwnedFd, result: io::Result<()>) {
        self.respond(
            listener,
            result.map_or_else(|error| -error.raw_os_error().unwrap_or(libc::EACCES), |()| 0),
            0,
        );
    }

    fn respond(&self, listener: &OwnedFd, error: i32, flags: u32) {
        let response = seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the caller is gone.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const response) };
    }
}

/// Makes the calls with these numbers wait, in this thread and in what it starts. Returns where they arrive.
pub fn listen(numbers: &[i64]) -> io::Result<OwnedFd> {
    let step = |code: u32, jump: u8, k: u32| sock_filter { code: code as u16, jt: 0, jf: jump, k };
    // The call's number is the first field of what a filter sees.
    let mut filter = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for number in numbers {
        filter.push(step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, *number as u32));
        filter.push(step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_USER_NOTIF));
    }
    filter.push(step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW));
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // Without the second flag, a signal would make a waiting call fail.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: `program` and its filter outlive the call, which copies them.
    let listener =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
    if listener < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the call has returned a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

/// Waits for the next call. It fails if that call is interrupted first.
pub fn receive(listener: &OwnedFd) -> io::Result<Call> {
    let data = seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
    let mut call = seccomp_notif { id: 0, pid: 0, flags: 0, data };
    // SAFETY: this request writes one `seccomp_notif`.
    if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(Call { id: call.id, pid: call.pid, number: call.data.nr.into(), arguments: call.data.args })
}

/// Connects `socket` to an address of any family, given as the bytes of a `sockaddr`.
pub fn connect(socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
    // SAFETY: the kernel copies the given number of bytes, and needs no alignment.
    let result = unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
