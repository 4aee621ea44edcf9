//! An app with a token, on the HTTP API.

use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;

use super::{Rig, soon};

pub struct Api {
    pub url: String,
    pub token: String,
    /// The default agent's route.
    pub agent: String,
    client: reqwest::Client,
}

impl Rig {
    /// The URL of the listener `http` or `stock shell`.
    pub async fn address(&self, listener: &str) -> String {
        let status = self.json(&["status"]).await;
        let found = status["neighbours"].as_array().unwrap().iter().find(|it| it["name"] == listener);
        found.unwrap()["detail"].as_str().unwrap().to_owned()
    }

    /// Creates an HTTP client with a new token, which is named after its scopes.
    pub async fn api(&self, scopes: &str) -> Api {
        let token = self.json(&["token", "create", &scopes.replace(',', "-"), "--scope", scopes]).await;
        Api {
            url: self.address("http").await,
            token: token["token"].as_str().unwrap().into(),
            agent: format!("/v1/agents/{}", self.json(&["agent", "show"]).await["id"].as_str().unwrap()),
            client: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
        }
    }
}

impl Api {
    /// A request without the token. `route` is a method and a path, in which `@` stands for the default
    /// agent's route.
    pub fn bare(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        self.client.request(
            Method::from_bytes(method.as_bytes()).unwrap(),
            format!("{}{}", self.url, path.replace('@', &self.agent)),
        )
    }

    pub async fn open(&self, route: &str, body: Value) -> Response {
        let request = self.bare(route).bearer_auth(&self.token);
        soon(route, if body.is_null() { request } else { request.json(&body) }.send()).await.unwrap()
    }

    pub async fn send(&self, route: &str, body: Value) -> (u16, String) {
        let response = self.open(route, body).await;
        (response.status().as_u16(), soon(route, response.text()).await.unwrap())
    }

    pub async fn ok(&self, route: &str, body: Value) -> Value {
        let (status, text) = self.send(route, body).await;
        assert_eq!(status, 200, "{route}: {text}");
        serde_json::from_str(&text).unwrap()
    }
}
