use anyhow::Result;
use serde::Serialize;

use super::client::Client;
use super::output::table;
use crate::protocol::wire_name;
use crate::service::Status;

#[derive(Serialize)]
struct Report {
    running: bool,
    #[serde(flatten)]
    status: Status,
}

pub async fn run(client: &Client) -> Result<()> {
    let status = client.service().await?.status(&client.agent).await?.0;
    client.output.show(&Report { running: !client.is_in_process(), status }, |Report { running, status }| {
        let service = if *running {
            ["live".into(), format!("version {}, process {}", status.version, status.pid)]
        } else {
            [
                "absent".into(),
                "commands run by themselves; `systemctl --user start souveraine` starts it".into(),
            ]
        };
        let [health, detail] = service;
        let neighbours =
            status.neighbours.iter().map(|it| [it.name.clone(), wire_name(it.health), it.detail.clone()]);
        let warnings = status.warnings.iter().map(|warning| format!("\nwarning: {warning}"));
        format!(
            "{} {}, in {}\n\n{}\n{}",
            status.agent.name,
            status.agent.glyphs,
            status.data_dir,
            table([["service".into(), health, detail]].into_iter().chain(neighbours)),
            warnings.collect::<Vec<_>>().concat(),
        )
    })
}
