//! The common start of our HTTP clients.

/// Returns a client that decompresses, as a browser does.
pub fn browser() -> reqwest::ClientBuilder {
    reqwest::Client::builder().user_agent(concat!("Souveraine/", env!("CARGO_PKG_VERSION")))
}

/// Returns a client that leaves bodies as they were sent. Compression would hold back a stream's first words, hide a
/// download's length, and change what a proxy passes on.
pub fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_gzip().no_deflate().no_brotli()
}

/// Returns a client for a server that is given a secret. Neither a redirect nor a proxy may send that elsewhere
/// unencrypted.
pub fn for_secrets(is_encrypted: bool) -> reqwest::ClientBuilder {
    let builder = client().redirect(reqwest::redirect::Policy::none());
    if is_encrypted { builder } else { builder.no_proxy().tls_certs_only([]) }
}

/// Returns the encoding that a `Content-Type` header states.
pub fn charset(content_type: &str) -> Option<&'static encoding_rs::Encoding> {
    let content_type = content_type.to_lowercase();
    let label = content_type.split(';').find_map(|part| part.trim().strip_prefix("charset="))?;
    encoding_rs::Encoding::for_label(label.trim_matches(['"', '\'']).as_bytes())
}
