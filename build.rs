//! Tells cargo of the folders that the binary embeds, and writes the table of key shapes.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;

/// How the rules of gitleaks end. It would miss a key that a comma or a full stop follows.
const END_IN_CODE: &str = r#"(?:[\x60'"\s;]|\\[nr]|$)"#;
const END_IN_PROSE: &str = r"(?:[^\w-]|$)";
/// These also match commit ids, names in code or placeholders, or only the start of a key.
const UNFIT: [&str; 9] = [
    "brave-search-api-key",
    "curl-auth-header",
    "curl-auth-user",
    "jwt-base64",
    "mistral-ai-api-key",
    "my-internal-api-key",
    "snowflake-postgres-host-snowflake-postgres-password",
    "sourcegraph-access-token",
    "vault-service-token",
];

fn main() -> Result<(), Box<dyn Error>> {
    // `include_dir!` cannot tell cargo so itself.
    println!("cargo::rerun-if-changed=qml-bridge");
    println!("cargo::rerun-if-changed=dbus");
    println!("cargo::rerun-if-changed=src/store/skills/school");
    let file = Path::new(&std::env::var("OUT_DIR")?).join("key_shapes.rs");
    Ok(std::fs::write(file, key_shapes()?)?)
}

/// The scanner compiles a thousand patterns at its start. With a table, the service compiles only
/// those whose keyword it meets.
fn key_shapes() -> Result<String, Box<dyn Error>> {
    let rules: toml::Table = secrets_scanner::rules::BUNDLED_RULES.parse()?;
    let mut table = String::from("&[\n");
    for rule in rules["rules"].as_array().ok_or("there are no rules")? {
        let text = |key: &str| rule.get(key).and_then(toml::Value::as_str).unwrap_or_default();
        let keywords = rule.get("keywords").and_then(toml::Value::as_array).into_iter().flatten();
        let keywords: Vec<_> = keywords.filter_map(toml::Value::as_str).collect();
        if text("path").is_empty() && !keywords.is_empty() && goes_by_shape(text("id"), text("regex")) {
            let pattern = text("regex").replace(END_IN_CODE, END_IN_PROSE);
            writeln!(table, "    Shape {{ keywords: &{keywords:?}, pattern: {pattern:?} }},")?;
        }
    }
    Ok(table + "]\n")
}

/// Other rules take any word after a vendor's name, which in a note may be an account's.
fn goes_by_shape(id: &str, pattern: &str) -> bool {
    let goes_by_context = ["{0,50}?", "{0,80}?"].iter().any(|gap| pattern.contains(gap));
    !id.starts_with("kingfisher.") && !UNFIT.contains(&id) && !goes_by_context
}
