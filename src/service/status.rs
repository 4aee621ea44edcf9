//! Reports the state of the service and its dependencies, for `status` and `doctor`.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Service;
use crate::action::notices;
use crate::action::surfaces::{Listing, Manifest};
use crate::base::config::{self, Settings};
use crate::base::protocol::{AgentInfo, Dependency, Health, PassInfo, Purpose, Result};
use crate::base::sync::Locked;
use crate::base::text;
use crate::mind::sensorium;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    pub data_dir: String,
    pub agent: AgentInfo,
    pub neighbours: Vec<Dependency>,
    pub passes: Vec<PassInfo>,
    /// The tokens that all agents have used today, by purpose.
    pub tokens: BTreeMap<Purpose, u64>,
    /// The most tokens that background work may use in a day.
    pub daily_tokens: u64,
    pub warnings: Vec<String>,
}

impl Service {
    /// Returns the status of the service and of one agent, including missing dependencies.
    pub async fn status(&self, agent: &str) -> Result<Status> {
        let found = self.agents.find(agent)?;
        let agent = self.agents.describe(&found);
        let (model, ()) =
            tokio::join!(self.bifrost.health(agent.model.as_deref()), self.body.wait_until_ready());
        let Listing { manifests, faults } = self.surfaces.list(None).await;
        let surfaces =
            Dependency::new("surfaces", Health::Live, text::list(manifests.iter().map(|it| &it.surface)));
        let (jobs, mut schedule_warnings) = self.schedules.list(&agent.id).await;
        if let held @ 1.. = jobs.iter().filter(|job| job.held).count() {
            schedule_warnings.push(format!(
                "{} will not run until you use `schedule allow`; `schedule list` shows what is held",
                text::counted(held, "schedule")
            ));
        }
        let passes = self.consciousness.status(&found).await;
        let tokens = self.budget.tokens_today().await;
        let budget_warning = self.budget.warning().await;
        let sync = self.continuity.sync_health(&found).await;
        let migration_hints = self.continuity.migration_hints().await;
        let memory_warnings = found
            .memory
            .with(|store| store.check().and_then(|_| store.warnings()))
            .await
            .unwrap_or_else(|error| vec![error.to_string()]);
        let damage = self.damage_warnings(SystemTime::UNIX_EPOCH).await;
        let recall = Self::recall_health(&found).await;
        let folder_warnings = self.folder_warnings().await;
        Ok(Status {
            passes,
            tokens,
            daily_tokens: self.base.settings().config.consciousness.daily_tokens,
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            data_dir: self.base.folder.root().display().to_string(),
            agent,
            neighbours: [
                vec![model, surfaces],
                Vec::from_iter(self.notices.health().await),
                Vec::from_iter(self.push.health().await),
                Vec::from_iter(self.calendars.health(false).await),
                Vec::from_iter(sync),
                Vec::from_iter(recall),
                self.listeners.locked().clone(),
                self.body.sources(),
            ]
            .concat(),
            warnings: [
                &self.settings.borrow().warnings[..],
                &self.agents.faults,
                &damage,
                &misspelt_rules(&self.base.settings(), &manifests),
                &faults,
                &schedule_warnings,
                &memory_warnings,
                &folder_warnings,
                &migration_hints,
                budget_warning.as_slice(),
            ]
            .concat(),
        })
    }

    /// Actively tests each dependency, for `doctor`. `status` makes only cheap checks.
    pub async fn examine(&self, agent: &str) -> Result<Vec<Dependency>> {
        let agent = self.agents.describe(&*self.agents.find(agent)?);
        let settings = self.base.settings();
        let (model, sandbox, keyring, quickshell, notifications, push, mcp, calendars, sources) = tokio::join!(
            Box::pin(self.bifrost.examine(agent.model.as_deref(), sensorium::specs_for_window)),
            Box::pin(crate::action::sandbox::examine(&settings)),
            config::examine_keyring(),
            examine_quickshell(&settings),
            notices::examine(),
            Box::pin(self.push.examine()),
            Box::pin(self.mcp.examine(&settings)),
            Box::pin(self.calendars.health(true)),
            self.body.examine(),
        );
        Ok([
            vec![model],
            sandbox,
            vec![keyring, quickshell, notifications],
            Vec::from_iter(push),
            mcp,
            Vec::from_iter(calendars),
            sources,
        ]
        .concat())
    }
}

/// Warns about policy rules that cover nothing. `dock.pin` may name a surface that is not registered now, so such a
/// name is reported only if it is one edit away from a known one.
fn misspelt_rules(settings: &Settings, surfaces: &[Manifest]) -> Vec<String> {
    let built_in =
        sensorium::tool_names().into_iter().chain(["secrets"]).chain(crate::action::sandbox::METHODS);
    let methods =
        surfaces.iter().flat_map(|it| it.methods.keys().map(|method| format!("{}.{method}", it.surface)));
    let names = built_in.map(str::to_owned).chain(surfaces.iter().map(|it| it.surface.clone()));
    let known: Vec<_> =
        names.chain(sensorium::tool_methods()).chain(methods).map(|it| it.to_lowercase()).collect();
    let meant_by = |name: &str| {
        let may_be_typo = known.iter().all(|known| known != name) && !name.contains('*');
        known.iter().find(|known| may_be_typo && strsim::osa_distance(known, name) == 1)
    };
    let warning = |(pattern, verdict): &(config::MethodPattern, config::Verdict)| {
        let (rule, name) = (&pattern.typed, pattern.typed.trim().to_lowercase());
        if let Some(meant) = meant_by(name.split('.').next()?).or_else(|| meant_by(&name)) {
            return Some(format!("the policy's rule {rule:?} covers nothing; did you mean {meant}?"));
        }
        let is_unknown = !name.contains(['.', '*']) && !known.contains(&name);
        (is_unknown && *verdict != config::Verdict::Allow).then(|| {
            format!(
                "the policy's rule {rule:?} covers nothing, since no tool or running surface has that name; \
                 the rule for shell commands is \"bash\""
            )
        })
    };
    settings.config.policy.rules.iter().filter_map(warning).collect()
}

async fn examine_quickshell(settings: &Settings) -> Dependency {
    let mut command = settings.environment.command("qs");
    let version = command.arg("--version").kill_on_drop(true).output();
    match tokio::time::timeout(Duration::from_secs(10), version).await {
        Ok(Ok(output)) if output.status.success() => Dependency::new(
            "quickshell",
            Health::Live,
            text::headline(&String::from_utf8_lossy(&output.stdout), 60),
        ),
        _ => Dependency::new("quickshell", Health::Absent, "`qs` does not run")
            .fixed_by("For the shell, install Quickshell 0.3 or later: https://quickshell.org"),
    }
}
