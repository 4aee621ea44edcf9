//! A bare MCP client of `souveraine mcp`. `tests/clients` runs the official one.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use super::{PROGRAM, Rig, soon};

pub struct Mcp {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Mcp {
    pub async fn start(rig: &Rig, arguments: &[&str]) -> Self {
        let mut child = rig.command(PROGRAM).arg("mcp").args(arguments).spawn().unwrap();
        let mut session = Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        session.request("initialize", hello).await;
        session.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        session
    }

    async fn write(&mut self, line: Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Value {
        self.write(json!({"jsonrpc": "2.0", "id": uuid::Uuid::new_v4().to_string(), "method": method, "params": params})).await;
        serde_json::from_str::<Value>(&soon(method, self.lines.next_line()).await.unwrap().unwrap()).unwrap()
            ["result"]
            .take()
    }

    /// Calls a tool without waiting for its result.
    pub async fn begin(&mut self, tool: &str, arguments: Value) {
        let params = json!({"name": tool, "arguments": arguments});
        self.write(json!({"jsonrpc": "2.0", "id": "begun", "method": "tools/call", "params": params})).await;
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments})).await;
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    /// Closes the process's input, and returns its exit code.
    pub async fn end(mut self) -> Option<i32> {
        soon("the session to end", self.child.wait()).await.unwrap().code()
    }

    pub async fn is_ended(&mut self) -> bool {
        soon("the session to end", self.lines.next_line()).await.unwrap().is_none()
    }
}
