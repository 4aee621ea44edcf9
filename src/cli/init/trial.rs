//! Tests a model the way that the service will use it. The service lacks the variables of the user's terminal, so
//! a key that works here may be missing there.

use std::time::Duration;

use anyhow::Result;

use crate::api::bus::{Dict, TrialOptions};
use crate::base::clock::Clock;
use crate::base::config::{Provider, SecretRef, Settings};
use crate::base::folder::Holder;
use crate::bifrost::{Bifrost, Trial};
use crate::cli::client::service_if_running;
use crate::cli::install::systemd;
use crate::cli::output;
use crate::mind::sensorium;

/// The service's own timeouts end a trial long before this.
const CALL_TIMEOUT: Duration = Duration::from_hours(1);

/// Returns whether the model called a tool.
pub async fn run(settings: &Settings, provider: &Provider, model: &str, no_service: bool) -> Result<bool> {
    if let Some(service) = service_if_running(&settings.folder, CALL_TIMEOUT).await {
        let api_key = match &provider.api_key {
            SecretRef::Literal(key) => key.expose().to_owned(),
            reference => reference.to_string(),
        };
        let options = TrialOptions { base_url: provider.base_url.clone(), api_key: Some(api_key) };
        return Ok(service.try_model(model, Dict(options)).await?);
    }
    let mut settings = settings.clone();
    match systemd::check(&settings.environment).ok().filter(|_| !no_service) {
        Some(environment) => settings.environment = environment,
        None => {
            if let SecretRef::Env(name) = &provider.api_key {
                output::warn(&format!("{name} must also be set wherever the service is started"));
            }
        }
    }
    // The trial's cost is saved in the data folder.
    let _lock = settings.folder.try_lock(Holder::Command)?;
    let bifrost = Bifrost::load(settings.into(), Clock::System);
    let trial = bifrost.try_model(model, Some(provider), sensorium::specs_for_window).await;
    bifrost.shut_down().await;
    Ok(trial? == Trial::CallsTools)
}
