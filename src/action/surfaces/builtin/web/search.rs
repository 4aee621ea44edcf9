//! Searches the web with the SearXNG server or the Brave key that the user has set.

use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

use super::{client, failed, read_body};
use crate::action::surfaces::provider::ProviderError;
use crate::base::config::{SearchProvider, Settings};
use crate::base::protocol::{Refusal, RefusalCode};
use crate::base::sync::blocking;
use crate::base::text;

const BRAVE: &str = "https://api.search.brave.com/res/v1/web/search";
const MAX_QUERY_CHARACTERS: usize = 400;
const MAX_RESULTS: usize = 8;
const HOW_TO_SET_UP: &str = "Web search is not set up. The user can run `souveraine init`, and give it the address of a \
    SearXNG server or a key for the Brave Search API. Until then, only web.fetch reads the web";

pub fn url(settings: &Settings, query: &str) -> Result<Url, Refusal> {
    settings.require(&["web_search"]).map_err(|error| RefusalCode::Unavailable.because(error.to_string()))?;
    let config = &settings.config.web_search;
    let (url, option) = match (config.provider, &config.url) {
        (Some(SearchProvider::Searxng), Some(url)) => (Some(url.beside("/search")), ("format", "json")),
        (Some(SearchProvider::Brave), url) => {
            let url = url.as_ref().map(|url| url.beside("/res/v1/web/search"));
            (url.or_else(|| BRAVE.parse().ok()), ("text_decorations", "false"))
        }
        _ => (None, ("", "")),
    };
    let mut url = url.ok_or_else(|| RefusalCode::Unavailable.because(HOW_TO_SET_UP))?;
    if query.trim().is_empty() || query.chars().count() > MAX_QUERY_CHARACTERS {
        return Err(RefusalCode::InvalidArgument
            .because(format!("a query has 1 to {MAX_QUERY_CHARACTERS} characters")));
    }
    url.query_pairs_mut().extend_pairs([("q", query.trim()), option]);
    Ok(url)
}

pub async fn search(settings: &Settings, query: &str) -> Result<Value, ProviderError> {
    let config = &settings.config.web_search;
    let is_brave = config.provider == Some(SearchProvider::Brave);
    let is_local = config.url.as_ref().is_some_and(crate::base::config::BaseUrl::is_loopback);
    let client = blocking(move || if is_local { client().no_proxy() } else { client() }.build())
        .await
        .map_err(failed)?;
    let mut request = client.get(url(settings, query)?).header("accept", "application/json");
    if is_brave
        && let Some(key) =
            config.api_key.resolve(&settings.environment).await.map_err(ProviderError::Failed)?
    {
        request = request.header("x-subscription-token", key.expose());
    }
    let mut response = request.send().await.map_err(failed)?;
    let status = response.status();
    if !status.is_success() {
        let advice = match status {
            StatusCode::FORBIDDEN if !is_brave => "; add json to search.formats in its settings.yml",
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::UNPROCESSABLE_ENTITY
                if is_brave =>
            {
                "; check web_search.api_key"
            }
            _ => "",
        };
        return Err(ProviderError::Failed(format!("the search server answered {status}{advice}")));
    }
    let answer: Value =
        serde_json::from_slice(&read_body(&mut response, Vec::new(), super::MAX_BYTES).await?).map_err(
            |_| ProviderError::Failed("the search server's answer is not JSON; check web_search.url".into()),
        )?;
    results(&answer, is_brave)
}

fn results(answer: &Value, is_brave: bool) -> Result<Value, ProviderError> {
    let (found, snippet) =
        if is_brave { (&answer["web"]["results"], "description") } else { (&answer["results"], "content") };
    let line =
        |value: &Value, max| text::headline(&value.as_str().unwrap_or_default().replace('\n', " "), max);
    let result = |it: &Value| json!({"title": line(&it["title"], 120), "url": it["url"].as_str(), "text": line(&it[snippet], 300)});
    let results: Vec<_> = found.as_array().into_iter().flatten().take(MAX_RESULTS).map(result).collect();
    // SearXNG answers with an empty list when the engines behind it have blocked it.
    if results.is_empty()
        && answer["unresponsive_engines"].as_array().is_some_and(|engines| !engines.is_empty())
    {
        let engines = text::headline(&answer["unresponsive_engines"].to_string(), 200);
        return Err(ProviderError::Failed(format!(
            "nothing was found, and these engines did not answer: {engines}"
        )));
    }
    Ok(json!({"results": results}))
}
