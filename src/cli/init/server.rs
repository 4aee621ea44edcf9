//! Sets up an external model server: finds it, picks its models, tests them and saves the config.

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::join_all;
use serde_json::json;

use super::{Options, Prompter};
use crate::base::config::{self, BaseUrl, Provider, SecretRef, Settings};
use crate::base::disk;
use crate::bifrost::{self, Endpoint, Message, Reply, Request, ToolSpec};
use crate::cli::output;

/// The file that stores the API key, relative to the config folder.
const KEY_FILE: &str = "keys/bifrost";

pub struct Server {
    provider: Provider,
    endpoint: Endpoint,
    /// The server's response to the request for its model list.
    models: Result<Vec<String>, bifrost::Error>,
}

impl Server {
    pub async fn at(
        settings: &Settings,
        url: &str,
        key: Option<String>,
        prompter: &Prompter,
    ) -> Result<Self> {
        let url = BaseUrl::try_from(url.to_owned()).map_err(|why| anyhow!(why))?;
        let key = match key {
            // Ask for a key up front: hosted servers often list their models without one, so no refusal
            // comes.
            None if !url.is_loopback() => prompter.secret("Key (Enter for none):")?,
            key => key.unwrap_or_default(),
        };
        Self::connect(settings, provider(settings, url, key)?).await?.authenticate(settings, prompter).await
    }

    /// Finds the servers that answer, among the configured one and the addresses in `init.probe`.
    pub async fn probe(settings: &Settings) -> Vec<Self> {
        let configured = &settings.config.bifrost.base_url;
        let others = settings.config.init.probe.iter().filter(|url| Some(*url) != configured.as_ref());
        let providers = configured
            .iter()
            .chain(others)
            .filter_map(|url| provider(settings, url.clone(), String::new()).ok());
        let mut servers: Vec<_> = join_all(providers.map(|provider| Self::connect(settings, provider)))
            .await
            .into_iter()
            .flatten()
            .collect();
        servers.retain(|server| match &server.models {
            Ok(models) => !models.is_empty(),
            Err(error) => matches!(error, bifrost::Error::Refused(_)),
        });
        servers.sort_by_key(|server| server.models.is_err());
        servers
    }

    async fn connect(settings: &Settings, provider: Provider) -> Result<Self> {
        let endpoint = Endpoint::new(&provider, &settings.environment).context("there is no URL")?;
        let mut models = endpoint.models().await;
        if let Ok(models) = &mut models {
            models.retain(|name| !name.to_lowercase().contains("embed"));
        }
        Ok(Self { provider, endpoint, models })
    }

    pub fn label(&self) -> String {
        match &self.models {
            Ok(models) => format!(
                "At {}, which offers {}",
                self.endpoint,
                crate::base::text::headline(&crate::base::text::list(models), 60)
            ),
            Err(_) => format!("At {}, which needs a key", self.endpoint),
        }
    }

    /// Asks for a key if the server requires one, and fails if the server cannot be used.
    pub async fn authenticate(mut self, settings: &Settings, prompter: &Prompter) -> Result<Self> {
        if prompter.is_interactive() && matches!(self.models, Err(bifrost::Error::Refused(_))) {
            self.provider.api_key = secret(prompter.secret(&format!("{} needs a key:", self.endpoint))?)?;
            self = Self::connect(settings, self.provider).await?;
        }
        match &self.models {
            // A server can be usable without listing its models.
            Ok(_) | Err(bifrost::Error::Rejected(_)) => Ok(self),
            Err(bifrost::Error::Refused(_)) => {
                bail!("{} did not accept the key; give one with --url and --key", self.endpoint)
            }
            Err(error) => bail!("{error}"),
        }
    }

    /// Picks the models and saves the config. Nothing is saved unless the primary model answers.
    pub async fn set_up(self, settings: &Settings, options: &Options, prompter: &Prompter) -> Result<()> {
        let primary = self.pick_model(
            "Which model should be used for conversations?",
            options.model.as_deref(),
            None,
            prompter,
        )?;
        let previous = &settings.config.bifrost;
        let url = |provider: &Provider| provider.base_url.as_ref().map(|url| url.join(""));
        let is_same_server = url(previous) == url(&self.provider);
        let previous_background = if is_same_server { previous.subconscious_model.as_ref() } else { None };
        let background = self.pick_model(
            "Which model should do background work? A small one will do.",
            options.background_model.as_deref(),
            Some(previous_background.unwrap_or(&primary)),
            prompter,
        )?;
        output::note(&format!("Trying a tool call with {primary} at {}.", self.endpoint));
        if self.calls_tools(&primary).await.context("nothing was saved")? {
            output::note("It works.");
        } else {
            output::warn(
                "it answered, but called no tool. It can chat, but needs tools to remember or act. Try a larger model.",
            );
        }
        let key = match &self.provider.api_key {
            SecretRef::None => None,
            SecretRef::Literal(key) => {
                disk::replace(&settings.environment.config_dir()?.join(KEY_FILE), key.expose())?;
                Some(SecretRef::File(KEY_FILE.into()).to_string())
            }
            reference => Some(reference.to_string()),
        };
        let url = self.provider.base_url.clone().map(String::from);
        let mut changes = vec![
            ("base_url", url.as_deref()),
            ("api_key", key.as_deref()),
            ("primary_model", Some(primary.as_str())),
            ("subconscious_model", (background != primary).then_some(background.as_str())),
        ];
        if self.provider.virtual_key == SecretRef::None {
            changes.push(("virtual_key", None));
        }
        config::set(&settings.file, "bifrost", &changes)?;
        output::note(&format!("Saved in {}.", settings.file.display()));
        Ok(())
    }

    fn pick_model(
        &self,
        question: &str,
        given: Option<&str>,
        default: Option<&str>,
        prompter: &Prompter,
    ) -> Result<String> {
        if let Some(given) = given {
            return Ok(given.to_owned());
        }
        let models = self.models.as_deref().unwrap_or_default();
        let position = models.iter().position(|model| Some(model.as_str()) == default);
        if position.is_none()
            && let Some(default) = default
        {
            return Ok(default.to_owned());
        }
        if models.is_empty() {
            let name = prompter.text(&format!("{question} Its name:"))?;
            ensure!(!name.is_empty(), "{} lists no models; name one with --model", self.endpoint);
            return Ok(name);
        }
        let choice = prompter.choose(question, models, position.unwrap_or(0))?;
        Ok(models[choice].clone())
    }

    async fn calls_tools(&self, model: &str) -> Result<bool> {
        let request = Request {
            system: "You answer by calling tools.".into(),
            messages: vec![Message::User("How is my battery?".into())],
            tools: vec![ToolSpec {
                name: "body".into(),
                description: "Reads this device's battery.".into(),
                parameters: json!({"type": "object", "properties": {}}),
            }],
        };
        let mut reply = Reply::default();
        self.endpoint.chat(model, &request, &mut reply, |_| {}).await?;
        Ok(!reply.calls.is_empty())
    }
}

/// Builds the provider config for `url`. Keys that were saved for one server are never sent to another.
fn provider(settings: &Settings, url: BaseUrl, key: String) -> Result<Provider> {
    let mut provider = settings.config.bifrost.clone();
    if provider.base_url.as_ref() != Some(&url) {
        provider.api_key = SecretRef::None;
        provider.virtual_key = SecretRef::None;
    }
    if !key.is_empty() {
        provider.api_key = secret(key)?;
    }
    Ok(Provider { base_url: Some(url), ..provider })
}

fn secret(typed: String) -> Result<SecretRef> {
    SecretRef::try_from(typed).map_err(|why| anyhow!("the key: {why}"))
}
