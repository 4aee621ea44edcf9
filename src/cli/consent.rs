//! The `consent` command, which answers consent requests and manages grants.

use anyhow::Result;
use serde_json::json;

use super::client::Client;
use super::output::{local_time, short_id, table};
use crate::api::bus::Consent1Proxy;
use crate::base::protocol::ConsentRequest;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the requests that are waiting for your answer
    List,
    /// Allow a request once; a request that can only be allowed permanently says so
    Allow {
        id: String,
        /// Also allow future requests of this kind; `consent list` shows what that covers
        #[arg(long)]
        always: bool,
    },
    /// Deny a request
    Deny { id: String },
    /// List the permanent permissions (grants) that you gave by answering "always"
    Grants,
    /// Revoke a grant
    Revoke { id: String },
}

pub async fn run(client: &Client, command: Command) -> Result<()> {
    let consent = client.root::<Consent1Proxy<'_>>().await?;
    let output = client.output;
    let (id, answer) = match command {
        Command::Allow { id, always } => (id, if always { "always" } else { "once" }),
        Command::Deny { id } => (id, "no"),
        Command::Revoke { id } => {
            consent.revoke(&id).await?;
            return output.show(&json!({"id": id}), |_| "Revoked.".into());
        }
        Command::List => {
            let pending: Vec<_> = consent.pending().await?.into_iter().map(|request| request.0).collect();
            return output.show(&pending, |pending| match pending.as_slice() {
                [] => "No requests are waiting for your consent.".into(),
                all => all
                    .iter()
                    .map(|request| format!("{}  {}\n", short_id(&request.id), describe(request)))
                    .chain(["To answer: souveraine consent allow|deny ID".into()])
                    .collect::<Vec<_>>()
                    .join("\n"),
            });
        }
        Command::Grants => {
            let grants: Vec<_> = consent.list_grants().await?.into_iter().map(|grant| grant.0).collect();
            return output.show(&grants, |all| {
                table(all.iter().map(|grant| {
                    [
                        short_id(&grant.id).into(),
                        local_time(grant.time),
                        grant.caller.clone(),
                        grant.scope.clone(),
                    ]
                }))
            });
        }
    };
    consent.answer(&id, answer).await?;
    // It does not say "once", since a yes to some requests lasts.
    let done = if answer == "no" { "Denied." } else { "Allowed." };
    output.show(&json!({"id": id, "answer": answer}), |_| done.into())
}

pub fn describe(request: &ConsentRequest) -> String {
    let always = request.always.as_ref().map(|scope| format!("\n\"Always\" allows {}.", visible(scope)));
    format!(
        "{} asks:\n  │ {}{}",
        visible(&request.asker),
        visible(&request.action).replace('\n', "\n  │ "),
        always.unwrap_or_default()
    )
}

/// Escapes invisible characters, including those that would hide or reorder other text.
fn visible(text: &str) -> String {
    // `escape_debug` knows which characters are unprintable. The space stops it escaping combining accents.
    let is_printable = |c: char| "\n\t'\"".contains(c) || format!(" {c}").escape_debug().nth(1) == Some(c);
    text.chars()
        .map(|c| if is_printable(c) { c.to_string() } else { c.escape_default().to_string() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_seen_is_spelled_out() {
        let plain = "echo \"it's\" \\\n\tcafe\u{301} 窯";
        assert_eq!(visible(plain), plain);
        for hidden in
            ['\x1b', '\r', '\u{ad}', '\u{61c}', '\u{2028}', '\u{202e}', '\u{2060}', '\u{feff}', '\u{e0041}']
        {
            assert_eq!(visible(&format!("a{hidden}")), format!("a{}", hidden.escape_default()));
        }
    }
}
