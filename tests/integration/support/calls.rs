//! Tool calls that many tests make.

use serde_json::{Value, json};

type Call = (&'static str, Value);

pub fn append(path: &str, content: &str) -> Call {
    ("memory", json!({"command": "append", "path": path, "content": content}))
}

pub fn memory_read(path: &str) -> Call {
    ("memory", json!({"command": "read", "path": path}))
}

pub fn search(words: &str) -> Call {
    ("memory", json!({"command": "search", "content": words}))
}

pub fn read(path: &str) -> Call {
    ("read", json!({"path": path}))
}

pub fn bash(command: &str) -> Call {
    ("bash", json!({"command": command}))
}

pub fn fetch(url: &str) -> Call {
    ("surface", json!({"command": "call", "method": "web.fetch", "args": {"url": url}}))
}
