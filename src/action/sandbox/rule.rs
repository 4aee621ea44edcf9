//! Runs a rule's command, with the rights of background work and what the owner approved with the rule.

use std::sync::Arc;

use serde_json::json;

use super::{Command, CommandRequest, End, Ran, Sandbox, Variables};
use crate::action::authority::PathPolicy;
use crate::action::schedule::{Job, RuleCommand};
use crate::action::{Action, Attempt, Dispatcher, Operation, Request};
use crate::base::config::Settings;
use crate::base::protocol::{ActionOutcome, Allowance, Caller, CallerRole, DelegatedCaller};
use crate::base::sync::blocking;
use crate::base::{host, text};

const MAX_OUTPUT_SHOWN: usize = 300;

impl Sandbox {
    pub async fn run_for_rule(
        &self,
        rule: &Job,
        wanted: RuleCommand,
        settings: Arc<Settings>,
        dispatcher: &Dispatcher,
    ) -> ActionOutcome {
        let arguments = json!(wanted);
        let (for_policy, agent) = (settings.clone(), rule.agent.clone());
        let path_policy = Arc::new(blocking(move || PathPolicy::new(&for_policy, &agent, None)).await);
        let (named, policy) = (wanted.folders.clone(), path_policy.clone());
        if let Err(why) =
            blocking(move || named.iter().try_for_each(|folder| refuse_link(folder, &policy))).await
        {
            return ActionOutcome::failed(why);
        }
        let limit = wanted.limit();
        let request = CommandRequest {
            script: wanted.command,
            is_wide: false,
            folders: wanted.folders,
            hosts: wanted.hosts,
            limit,
        };
        let command = match self.plan(request, path_policy, &settings, &Variables::new()).await {
            Ok(command) => command,
            Err(why) => return ActionOutcome::failed(why),
        };
        let caller = Caller::Delegated(DelegatedCaller {
            id: "rule".into(),
            title: format!("the rule {}", rule.name),
            role: CallerRole::Background,
            allowance: Box::new(Allowance {
                hosts: command.hosts.iter().filter_map(|it| host::name_in(it)).collect(),
                commands: vec![command.script.trim().to_owned()],
                folders: command.folders.clone(),
                tools: Vec::new(),
            }),
            ..DelegatedCaller::default()
        });
        let attempt = async {
            match self.run(&command, dispatcher, &caller).await {
                Ok(ran) => Attempt { outcome: outcome(&command, &ran), inverse: ran.changes.inverse },
                Err(error) => ActionOutcome::failed(format!("the command did not start: {error}")).into(),
            }
        };
        let action = Action::new("bash", arguments, Ok(Operation::new(command.spec(), attempt)));
        dispatcher.dispatch(&caller, Request::Validated(action)).await
    }
}

/// The owner approved a folder by its name, and a link that is made later must not lead the command elsewhere.
/// Blocks on disk I/O.
fn refuse_link(folder: &str, policy: &PathPolicy) -> Result<(), String> {
    match policy.resolve(folder) {
        real if real == policy.absolute(folder) || real.starts_with(&policy.workspace) => Ok(()),
        real => {
            Err(format!("{folder} leads to {}. If the rule may change that, name it so.", real.display()))
        }
    }
}

/// The end of a failed command's output is the result, which the trail does not store.
fn outcome(command: &Command, ran: &Ran) -> ActionOutcome {
    let ending = match ran.end {
        End::Exited(status) if status.success() && ran.changes.refusals.is_empty() => {
            return ActionOutcome::done(None);
        }
        End::Exited(status) => format!("The command ended with {status}."),
        End::TimedOut | End::Stopped => {
            format!(
                "The command was ended after {}.",
                text::format_duration(command.limit.as_secs().cast_signed())
            )
        }
    };
    let output = command.environment.mask().apply(&command.output.text());
    let output = output.trim_end();
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_SHOWN))..];
    let reason = [&[ending], &ran.remarks[..], &ran.changes.refusals].concat().join(" ");
    ActionOutcome { result: Some(end.into()), ..ActionOutcome::failed(reason) }
}
