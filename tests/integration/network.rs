//! A command's ways out: hosts, git remotes and signatures.

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

/// `git http-backend` behind a login. It prints its port.
const GIT_SERVER: &str = r#"
import http.server, os, subprocess
class Git(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != "Basic bWU6Y2FuYXJ5":
            return self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic\r\n\r\n")
        path, _, query = self.path.partition("?")
        env = os.environ | dict(GIT_PROJECT_ROOT=os.environ["HOME"], GIT_HTTP_EXPORT_ALL="1", REMOTE_USER="me",
            PATH_INFO=path, QUERY_STRING=query, REQUEST_METHOD=self.command, CONTENT_TYPE=self.headers["Content-Type"] or "")
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        reply = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True).stdout
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)
    do_POST = do_GET
server = http.server.HTTPServer(("127.0.0.1", 0), Git)
print(server.server_port, flush=True)
server.serve_forever()
"#;

#[tokio::test]
async fn a_host_is_asked_for_once_holds_in_one_project_and_goes_through_the_user_s_proxy() {
    let mut rig = Rig::in_project().await;
    let proxy = Model::start().await;
    for host in ["kiln", "glaze", "other"] {
        proxy.always(&format!("http://{host}.invalid/"), Reply::http(200, "", host));
    }
    let _server = rig.start().await;
    rig.variables.push(("http_proxy", proxy.url.clone()));
    let both =
        json!({"command": "curl -sf kiln.invalid && curl -sf glaze.invalid", "hosts": ["glaze.invalid"]});
    let (requests, output) = rig.answering(&["allow", "--always"], rig.call("bash", both.clone())).await;
    assert_eq!((requests.len(), output.unwrap().as_str()), (1, "kilnglaze"));
    assert_has(requests[0]["always"].as_str().unwrap(), "project reaching kiln.invalid, glaze.invalid");
    assert_has(&rig.ok(&["consent", "grants"]).await, "reaching kiln.invalid, glaze.invalid");
    assert_eq!(rig.bash("curl -sf glaze.invalid").await.unwrap(), "glaze");

    let (requests, output) =
        rig.answering(&["deny"], rig.bash("curl -sf other.invalid || curl -sf https://other.invalid")).await;
    assert_has(&output.unwrap_err(), "Reaching other.invalid was refused: the owner said no");
    assert!(requests.len() == 1 && proxy.requests_at("http://other.invalid/").is_empty());
    rig.write("second/file", "");
    rig.folder = "second";
    assert!(rig.answering(&["deny"], rig.call("bash", both)).await.1.is_err());
}

#[tokio::test]
async fn a_tunnel_reaches_an_allowed_port_and_a_command_s_own_server_needs_no_consent() {
    let rig = Rig::in_project().await;
    let _server = rig.start().await;
    rig.model.always("/page", Reply::http(200, "", "outside"));
    let tunnel = format!("curl -sf --noproxy '' --proxytunnel {}/page", rig.model.url);
    let (requests, output) = rig.answering(&["allow"], rig.bash(&tunnel)).await;
    assert_eq!((requests.len(), output.unwrap().as_str()), (1, "outside"));
    let own = "perl -MIO::Socket -e '$s = IO::Socket::INET->new(Listen => 1); open C, q(curl -s localhost:) . $s->sockport . q(|); \
        $c = $s->accept; <$c>; print $c qq(HTTP/1.0 200 OK\\r\\nContent-Length: 3\\r\\n\\r\\nown); print <C>'";
    assert_eq!(rig.bash(own).await.unwrap(), "own");
}

#[tokio::test]
async fn a_push_to_a_folder_needs_its_own_right_and_never_reaches_memory() {
    let rig = Rig::in_project().await;
    rig.init_repository().await;
    rig.sh(
        "git init -q --bare ~/remote.git; git init -q --bare ~/other.git; git remote add origin ~/remote.git",
    )
    .await;
    let _server = rig.start().await;
    let (requests, output) =
        rig.answering(&["allow", "--always"], rig.bash("git push -qu origin main && git pull -q")).await;
    assert!(output.is_ok() && requests.len() == 1, "{output:?}");
    assert_has(requests[0]["always"].as_str().unwrap(), "remote.git");
    rig.bash("git commit -q --allow-empty -m Second && git push -q").await.unwrap();
    assert_eq!(rig.sh("git -C ~/remote.git log -1 --format=%s").await, "Second");
    assert_has(&rig.ok(&["undo", "--turn"]).await, "stays: push");

    assert!(rig.answering(&["deny"], rig.bash("git push ~/other.git main")).await.1.is_err());
    assert_eq!(rig.sh("git -C ~/other.git branch").await, "");
    let memory = rig.memory_dir().await;
    assert_has(
        &rig.bash(&format!("git fetch {}", memory.display())).await.unwrap_err(),
        "closed to commands",
    );
}

#[tokio::test]
async fn git_over_http_gets_the_user_s_login_and_the_command_does_not() {
    let rig = Rig::in_project().await;
    rig.init_repository().await;
    let mut forge =
        rig.command("python3").args(["-c", GIT_SERVER]).stderr(std::process::Stdio::null()).spawn().unwrap();
    let port = BufReader::new(forge.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    rig.write(".git-credentials", format!("http://me:canary@127.0.0.1:{port}\n"));
    rig.sh(&format!(
        "git config --global credential.helper store; git clone -q --bare . ~/remote.git
         git remote add origin http://127.0.0.1:{port}/remote.git"
    ))
    .await;
    let _server = rig.start().await;
    let script = "git pull -q origin main && git commit -q --allow-empty -m Second && GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git push origin main";
    let (requests, output) = rig.answering(&["allow", "--always"], rig.bash(script)).await;
    assert_lacks(&output.unwrap(), "bWU6Y2FuYXJ5");
    assert_eq!(
        requests.iter().map(|it| it["method"].as_str().unwrap()).collect::<Vec<_>>(),
        ["network", "push"]
    );
    assert_eq!(rig.sh("git -C ~/remote.git log -1 --format=%s").await, "Second");
}

#[tokio::test]
async fn a_commit_is_signed_with_a_key_that_the_command_cannot_read() {
    let rig = Rig::in_project().await;
    rig.configure(NOBODY_ANSWERS);
    rig.init_repository().await;
    let commit = "git commit -q --allow-empty -m Signed && ! cat ~/.ssh/key ~/.gnupg/*/*.key 2>/dev/null";
    rig.sh("mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/key; echo \"* $(cat ~/.ssh/key.pub)\" >~/signers
        git config --global commit.gpgsign true; git config gpg.format ssh; git config user.signingkey '~/.ssh/key'").await;
    rig.bash(commit).await.unwrap();
    rig.sh("git -c gpg.ssh.allowedSignersFile=~/signers verify-commit HEAD").await;
    let forged = "echo text >/tmp/x; $GIT_CONFIG_VALUE_1 -Y sign -n git -f key /tmp/x";
    assert_has(&rig.bash(forged).await.unwrap_err(), "only a commit or a tag");

    rig.sh("git config --remove-section gpg; git config --unset user.signingkey
        gpg --batch --passphrase '' --quick-generate-key 'Tester <tester@example.org>' ed25519")
        .await;
    let signed = rig.bash(commit).await;
    let verdict = rig.sh("git log -1 --format=%G?; gpgconf --kill all").await;
    assert_eq!((signed, verdict.as_str()), (Ok("[No output.]".into()), "G"));
}
