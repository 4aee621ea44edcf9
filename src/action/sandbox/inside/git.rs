//! Stands in for the helpers with which git reaches a remote or signs. Each asks the broker, which has the keys.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};

use crate::action::sandbox::wire::{Answer, CONTACT_VARIABLE, Contact, Request, Signature};

const SSH: &str = "souveraine-ssh";
const CONNECT: &str = "souveraine-connect";
const GPG: &str = "souveraine-gpg";
const SSH_KEYGEN: &str = "souveraine-ssh-keygen";
const UPLOAD: &str = "git-upload-pack";
const RECEIVE: &str = "git-receive-pack";
pub const HELPERS: [&str; 8] =
    [SSH, CONNECT, GPG, SSH_KEYGEN, UPLOAD, RECEIVE, "git-remote-http", "git-remote-https"];

/// Returns the variables that make git use the helpers in `dir`.
pub fn variables(dir: &Path) -> [(&'static str, OsString); 10] {
    [
        // The overlay makes the workspace a file system of its own.
        ("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1".into()),
        ("GIT_EXEC_PATH", dir.into()),
        ("GIT_SSH_COMMAND", dir.join(SSH).into()),
        ("GIT_SSH_VARIANT", "ssh".into()),
        ("GIT_PROXY_COMMAND", dir.join(CONNECT).into()),
        ("GIT_CONFIG_COUNT", "2".into()),
        ("GIT_CONFIG_KEY_0", "gpg.program".into()),
        ("GIT_CONFIG_VALUE_0", dir.join(GPG).into()),
        ("GIT_CONFIG_KEY_1", "gpg.ssh.program".into()),
        ("GIT_CONFIG_VALUE_1", dir.join(SSH_KEYGEN).into()),
    ]
}

pub fn run(name: &str, arguments: &[OsString]) -> io::Result<()> {
    let contact: Contact = serde_json::from_str(&std::env::var(CONTACT_VARIABLE).map_err(io::Error::other)?)?;
    let words: Vec<_> = arguments.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    let run_real = |program: &Path| Err(Command::new(program).args(arguments).exec());
    match (name, &words[..]) {
        (SSH, _) => relay(&contact, &ssh_request(&words)?),
        (CONNECT, [host, port]) => relay(
            &contact,
            &Request::Connect { host: (*host).into(), port: port.parse().map_err(io::Error::other)? },
        ),
        (GPG, [.., "-bsau", _]) => {
            let signature = sign(&contact, false, io::stdin())?;
            io::stderr().write_all(signature.status.as_bytes())?;
            io::stdout().write_all(signature.text.as_bytes())
        }
        (GPG, _) => run_real("gpg".as_ref()),
        (SSH_KEYGEN, ["-Y", "sign", .., file]) => {
            std::fs::write(format!("{file}.sig"), sign(&contact, true, std::fs::File::open(file)?)?.text)
        }
        (SSH_KEYGEN, _) => run_real("ssh-keygen".as_ref()),
        (UPLOAD | RECEIVE, [path]) if !is_within_reach(path, name == RECEIVE) => {
            let url = std::path::absolute(path)?.to_string_lossy().into_owned();
            relay(&contact, &Request::Git { url, is_push: name == RECEIVE })
        }
        (UPLOAD | RECEIVE, _) => Err(Command::new("git").arg(&name["git-".len()..]).args(arguments).exec()),
        (_, [remote, url]) if !is_served_inside(url) => {
            let Contact { proxy_port, token, git_core, .. } = &contact;
            let url = format!("http://127.0.0.1:{proxy_port}/{token}/{}", BASE64_URL_SAFE_NO_PAD.encode(url));
            Err(Command::new(git_core.join("git-remote-http"))
                .args([remote, &*url])
                .env("no_proxy", "127.0.0.1")
                .exec())
        }
        _ => run_real(&contact.git_core.join(name)),
    }
}

/// Whether the command can use a repository on this machine by itself.
fn is_within_reach(path: &str, is_push: bool) -> bool {
    let access = if is_push { rustix::fs::Access::WRITE_OK } else { rustix::fs::Access::EXISTS };
    [path.to_owned(), format!("{path}.git")].iter().any(|path| rustix::fs::access(path, access).is_ok())
}

/// Whether the command itself runs the server at `url`, as a test suite may.
fn is_served_inside(url: &str) -> bool {
    let Ok(url) = reqwest::Url::parse(url) else { return true };
    matches!(url.host_str(), Some("localhost" | "127.0.0.1"))
        && url.port().is_some_and(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())
}

/// Git runs `ssh [OPTION...] [-p PORT] DESTINATION "git-upload-pack 'PATH'"`.
fn ssh_request(words: &[&str]) -> io::Result<Request> {
    let parse = || {
        let [options @ .., destination, command] = words else { return None };
        let [service, path] = <[String; 2]>::try_from(shlex::split(command)?).ok()?;
        let url = match options {
            [.., "-p", port] => format!("ssh://{destination}:{port}/{}", path.trim_start_matches('/')),
            _ => format!("{destination}:{path}"),
        };
        [UPLOAD, RECEIVE].contains(&&*service).then(|| Request::Git { url, is_push: service == RECEIVE })
    };
    parse().ok_or_else(|| io::Error::other("in the sandbox, ssh only fetches and pushes for git"))
}

fn ask(contact: &Contact, request: &Request) -> io::Result<(Signature, BufReader<TcpStream>)> {
    let mut broker = TcpStream::connect((Ipv4Addr::LOCALHOST, contact.request_port))?;
    broker.set_nodelay(true)?;
    broker.write_all((serde_json::to_string(&(&contact.token, request))? + "\n").as_bytes())?;
    let mut broker = BufReader::new(broker);
    let mut line = String::new();
    broker.read_line(&mut line)?;
    Ok((serde_json::from_str::<Answer>(&line)?.map_err(io::Error::other)?, broker))
}

fn sign(contact: &Contact, is_ssh: bool, mut object: impl Read) -> io::Result<Signature> {
    let mut bytes = Vec::new();
    object.read_to_end(&mut bytes)?;
    let request =
        Request::Sign { folder: std::env::current_dir()?, is_ssh, object: BASE64_STANDARD.encode(bytes) };
    Ok(ask(contact, &request)?.0)
}

/// Joins standard input and output to the broker, until the broker has no more to say.
fn relay(contact: &Contact, request: &Request) -> io::Result<()> {
    let (_, from_broker) = ask(contact, request)?;
    let to_broker = from_broker.get_ref().try_clone()?;
    std::thread::spawn(move || {
        copy_at_once(io::stdin().lock(), &to_broker).and(to_broker.shutdown(Shutdown::Write))
    });
    copy_at_once(from_broker, io::stdout())
}

/// Unlike `io::copy`, it holds nothing back, since each side waits for the other.
fn copy_at_once(mut from: impl BufRead, mut to: impl Write) -> io::Result<()> {
    while let bytes @ [_, ..] = from.fill_buf()? {
        to.write_all(bytes).and_then(|()| to.flush())?;
        let count = bytes.len();
        from.consume(count);
    }
    Ok(())
}
