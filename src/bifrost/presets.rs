//! The providers that are known by name.

use super::quirks::Quirk;
use crate::base::config::BaseUrl;
use crate::base::protocol::Dialect;
use crate::base::text;

pub struct Preset {
    pub name: &'static str,
    pub url: &'static str,
    /// The variable in which other programs look for its key. A server on this machine has none.
    pub key_variable: Option<&'static str>,
    pub(super) dialect: Dialect,
    pub(super) quirks: &'static [Quirk],
}

pub const PRESETS: [Preset; 9] = [
    Preset {
        dialect: Dialect::Responses,
        quirks: &[Quirk::CacheKey, Quirk::MaxCompletionTokens],
        ..hosted("OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY")
    },
    Preset {
        dialect: Dialect::Messages,
        ..hosted("Anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY")
    },
    Preset {
        quirks: &[Quirk::SignedCalls],
        ..hosted("Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY")
    },
    Preset {
        quirks: &[Quirk::NestedEffort],
        ..hosted("OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY")
    },
    Preset {
        quirks: &[Quirk::NoUserAfterTool, Quirk::ShortCallIds, Quirk::CacheKey],
        ..hosted("Mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY")
    },
    Preset {
        quirks: &[Quirk::ReasoningOnEveryReply],
        ..hosted("DeepSeek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY")
    },
    hosted("Groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    on_this_machine("Ollama", "http://127.0.0.1:11434/v1"),
    on_this_machine("LM Studio", "http://127.0.0.1:1234/v1"),
];

const fn hosted(name: &'static str, url: &'static str, key_variable: &'static str) -> Preset {
    Preset { key_variable: Some(key_variable), ..on_this_machine(name, url) }
}

const fn on_this_machine(name: &'static str, url: &'static str) -> Preset {
    Preset { name, url, key_variable: None, dialect: Dialect::Chat, quirks: &[] }
}

impl Preset {
    /// Finds a provider by its name, in any case and with or without spaces.
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| text::comparable(preset.name) == text::comparable(name))
    }

    /// Finds a hosted provider by the host of its address.
    pub fn at(url: &BaseUrl) -> Option<&'static Self> {
        let start = format!("https://{}/", url.host());
        PRESETS.iter().find(|preset| preset.url.starts_with(&start))
    }
}
