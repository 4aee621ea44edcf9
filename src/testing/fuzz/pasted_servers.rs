//! Fuzzes the JSON that `mcp add` reads.

use super::*;
use crate::testing::fuzz;

#[test]
fn a_servers_name_is_one_key_of_the_config() {
    let seeds = [
        "```json\n{\"mcpServers\": {\"my files\": {\"command\": \"npx -y '~/a'\", \"env\": {\"KEY\": \"${input:key}\"},}}}\n```",
        r#""a.b": {"url": "https://a.example", "headers": {"Authorization": "Bearer $TOKEN"}, "disabled": true}, // Zed"#,
        r#"{"mcp": {"c": {"command": ["uvx", "${HOME}/${DIR:-b}"], "args": [1], "cwd": "$HOME/c", "timeout": 9}}}"#,
    ];
    fuzz::run_on_text(2000, &seeds, |text| {
        for (name, server) in parse(text, None).unwrap_or_default() {
            assert!(!name.contains(['.', '*', ' ']));
            for value in server.args.iter().chain(server.env.values()).chain(server.headers.values()) {
                fill_in(value, |_, default| Ok(default.unwrap_or("value").into())).unwrap();
            }
        }
    });
}
