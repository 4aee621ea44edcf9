//! Reports on the test of a model, for `init` and `agent set`.

use anyhow::{Result, anyhow};

use super::output;
use crate::api::bus;

/// `trial` returns whether the model called a tool.
pub async fn run(model: &str, trial: impl Future<Output = Result<bool>>) -> Result<()> {
    output::note(&format!("Trying a tool round with {model}."));
    let without_bus_name = |error: anyhow::Error| {
        error.downcast::<bus::Error>().map_or_else(|it| it, |it| anyhow!(it.message()))
    };
    if trial.await.map_err(without_bus_name)? {
        output::note("It works.");
    } else {
        output::warn(
            "it answered, but called no tool. It can chat, but needs tools to remember or act. Try a larger model.",
        );
    }
    Ok(())
}
