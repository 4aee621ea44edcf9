//! Sets up an external model server: finds it, picks its models, tests them and saves the config.

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::join_all;

use super::{Options, Prompter};
use crate::base::config::{self, BaseUrl, Provider, SecretRef, Settings};
use crate::base::disk;
use crate::bifrost::{self, Endpoint, Preset};
use crate::cli::{output, trial};

/// The file that stores the API key, relative to the config folder.
const KEY_FILE: &str = "keys/bifrost";
/// The keys of `[bifrost]` that must not stay when it gets another server.
const KEYS_OF_ONE_SERVER: [&str; 5] = ["virtual_key", "dialect", "reasoning_effort", "headers", "extra_body"];
/// A model with one of these in its name cannot hold a conversation.
const NOT_FOR_CHAT: [&str; 13] = [
    "embed",
    "rerank",
    "whisper",
    "transcribe",
    "tts",
    "realtime",
    "dall-e",
    "-image",
    "imagen",
    "sora",
    "veo-",
    "moderation",
    "-ocr",
];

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
        // Only on this machine is it safe to assume plain HTTP.
        let on_loopback =
            || BaseUrl::try_from(format!("http://{}", url.trim())).ok().filter(BaseUrl::is_loopback);
        let url =
            BaseUrl::try_from(url.to_owned()).or_else(|why| on_loopback().ok_or_else(|| anyhow!(why)))?;
        let key = match key {
            // Ask for a key up front: hosted servers often list their models without one, so no refusal
            // comes.
            None if !url.is_loopback() => prompter.secret("Key (Enter for none):")?,
            key => key.unwrap_or_default(),
        };
        Self::connect(settings, provider(settings, url, key)?).await?.authenticate(settings, prompter).await
    }

    /// Connects to a provider that is known by name. A key in the provider's usual variable is offered.
    pub async fn of(
        settings: &Settings,
        preset: &Preset,
        key: Option<String>,
        prompter: &Prompter,
    ) -> Result<Self> {
        let (None, Some(variable)) = (&key, preset.key_variable) else {
            return Self::at(settings, preset.url, key, prompter).await;
        };
        let key = match settings.environment.get(variable) {
            Some(key) if prompter.confirm(&format!("Use the key in {variable}?"), true)? => key.to_owned(),
            _ => prompter.secret(&format!("Your {} key:", preset.name))?,
        };
        let url = BaseUrl::try_from(preset.url.to_owned()).map_err(|why| anyhow!(why))?;
        let provider = provider(settings, url, key)?;
        ensure!(
            provider.api_key != SecretRef::None,
            "{} needs a key; give it with --key, or in {variable}",
            preset.name
        );
        Self::connect(settings, provider).await?.authenticate(settings, prompter).await
    }

    pub fn is_at(&self, preset: &Preset) -> bool {
        self.endpoint.to_string() == preset.url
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
            models.retain(|name| NOT_FOR_CHAT.iter().all(|word| !name.to_lowercase().contains(word)));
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
                bail!("{} did not accept the key; give another with --key", self.endpoint)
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
        let previous_background =
            previous.subconscious_model.as_ref().filter(|_| self.provider.has_server_of(previous));
        let background = self.pick_model(
            "Which model should do background work? A small one will do.",
            options.background_model.as_deref(),
            Some(previous_background.unwrap_or(&primary)),
            prompter,
        )?;
        let on_server = format!("{primary} at {}", self.endpoint);
        let trial = Box::pin(super::trial::run(settings, &self.provider, &primary, options.no_service));
        trial::run(&on_server, trial).await.context("nothing was saved")?;
        self.save(settings, &primary, &background)?;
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
        // A provider's first model may well be its most expensive one.
        let is_hosted = self.provider.base_url.as_ref().and_then(Preset::at).is_some();
        ensure!(
            prompter.is_interactive() || position.is_some() || !is_hosted,
            "name a model with --model; {} offers: {}",
            self.endpoint,
            crate::base::text::list(models)
        );
        let choice = prompter.choose(question, models, position.unwrap_or(0))?;
        Ok(models[choice].clone())
    }

    /// Saves the config. A key that was typed goes into a file of its own.
    fn save(&self, settings: &Settings, primary: &str, background: &str) -> Result<()> {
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
            ("primary_model", Some(primary)),
            ("subconscious_model", (background != primary).then_some(background)),
        ];
        let previous = &settings.config.bifrost;
        if !self.provider.has_server_of(previous) {
            changes.extend(KEYS_OF_ONE_SERVER.map(|key| (key, None)));
        }
        if self.provider.private_memory != previous.private_memory {
            changes.push(("private_memory", None));
        }
        Ok(config::set(&settings.file, "bifrost", &changes)?)
    }
}

/// Builds the provider config for `url`. Keys that were saved for one server are never sent to another.
fn provider(settings: &Settings, url: BaseUrl, key: String) -> Result<Provider> {
    let mut provider = settings.config.bifrost.moved_to(url);
    if !key.is_empty() {
        provider.api_key = secret(key)?;
    }
    Ok(provider)
}

fn secret(typed: String) -> Result<SecretRef> {
    SecretRef::try_from(typed).map_err(|why| anyhow!("the key: {why}"))
}
