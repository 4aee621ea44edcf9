//! The `doctor` command, which tests every dependency and suggests a fix for each one that is missing.

use anyhow::Result;

use super::client::Client;
use super::output::{Reported, table};
use crate::base::protocol::{Dependency, Health, wire_name};
use crate::device::body::wire::bus;

pub async fn run(client: &Client) -> Result<()> {
    let session_bus = match bus::session().await {
        Ok(_) => Dependency::new("bus", Health::Live, "the session bus answers"),
        Err(loss) => Dependency::new("bus", loss.health, loss.detail)
            .fixed_by("Install dbus-user-session or your system's equivalent, and log in again."),
    };
    let service = if client.is_in_process() {
        Dependency::new("service", Health::Absent, "not running; commands run by themselves")
            .fixed_by(crate::base::protocol::HOW_TO_START)
    } else {
        Dependency::new("service", Health::Live, "running")
    };
    let problem = |warning: &String| {
        Dependency::new("config", Health::Refused, warning)
            .fixed_by("Edit that line, and run `souveraine reload`.")
    };
    let config = client.config_warnings.iter().map(problem).collect();
    let others = client.service().await?.examine(&client.agent).await?;
    let others = others.into_iter().map(|dependency| dependency.0).collect();
    let all =
        [vec![session_bus, service], config, others, super::desktop::examine(&client.environment).await]
            .concat();
    let has_model =
        all.iter().any(|dependency| dependency.name == "model" && dependency.health == Health::Live);
    let verdict = if has_model {
        "The agent can work. Whatever else is missing is optional."
    } else {
        "The agent cannot work until a model answers."
    };
    client.output.show(&all, |all| format!("{}\n\n{verdict}", table(all.iter().flat_map(rows))))?;
    if has_model { Ok(()) } else { Err(Reported(1).into()) }
}

fn rows(dependency: &Dependency) -> Vec<[String; 3]> {
    let found = [dependency.name.clone(), wire_name(dependency.health), dependency.detail.clone()];
    let fix = dependency.fix.as_ref().map(|fix| [String::new(), String::new(), format!("→ {fix}")]);
    [found].into_iter().chain(fix).collect()
}
