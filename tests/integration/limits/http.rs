//! HTTP and D-Bus.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

/// Returns the start of the response's status line, and the connection, which stays open.
async fn status(api_url: &str, request: &str) -> (String, TcpStream) {
    let (mut socket, mut start) = (TcpStream::connect(&api_url["http://".len()..]).await.unwrap(), [0; 12]);
    socket.write_all(request.as_bytes()).await.unwrap();
    soon("a status", socket.read_exact(&mut start)).await.unwrap();
    (String::from_utf8_lossy(&start).into_owned(), socket)
}

#[tokio::test]
async fn http_requests() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("all").await;
    let head = async |start: String, headers: String| {
        status(&api.url, &format!("{start} HTTP/1.1\r\nhost: localhost\r\n{headers}\r\n")).await.0
    };
    holds(100, "200", "431", async |n| head("GET /v1/health/".into(), "a: b\r\n".repeat(n - 1)).await).await;
    assert_has(&head("GET /v1/health/".into(), format!("a: {}\r\n", x(400 * KIB))).await, "200");
    // The request ends where the server stops reading, because unread bytes would reset the connection.
    assert_has(&status(&api.url, &padded("GET /v1/health/ HTTP/1.1\r\na: x", 408 * KIB)).await.0, "431");
    holds(65_534, "200", "414", async |n| {
        head(format!("GET /v1/health/?{}", x(n - 12)), String::new()).await
    })
    .await;
    holds(32 * MIB, "100", "413", async |n| {
        let headers =
            format!("authorization: Bearer {}\r\nexpect: 100-continue\r\ncontent-length: {n}\r\n", api.token);
        head(format!("PATCH {}", api.agent), headers).await
    })
    .await;

    let send = async |route: &str, kind: &str, body: String| {
        let request = api.bare(route).bearer_auth(&api.token).header("content-type", kind).body(body);
        let response = soon(route, request.send()).await.unwrap();
        format!("{} {}", response.status(), response.text().await.unwrap())
    };
    let post = async |route: &str, body: Value| send(route, "application/json", body.to_string()).await;
    holds(MIB, "200 OK", "at most 1 MiB", async |n| post("POST @/messages", json!({"input": x(n)})).await)
        .await;
    let create = format!("POST /v1/conversations/?agent_id={}", api.agent.rsplit('/').next().unwrap());
    holds(KIB, "200 OK", "at most 1 KiB", async |n| post(&create, json!({"summary": x(n)})).await).await;
    holds(64 * MIB, "a field named file", "at most 64 MiB", async |n| {
        let (start, end) = ("--b\r\ncontent-disposition: form-data; name=\"other\"\r\n\r\n", "\r\n--b--\r\n");
        send("POST /v1/agents/import", "multipart/form-data; boundary=b", padded(start, n - end.len()) + end)
            .await
    })
    .await;
}

#[tokio::test]
async fn http_connections() {
    let (rig, _server, _) = Rig::running().await;
    let (url, mut open) = (rig.address("http").await, Vec::new());
    for _ in 0..300 {
        open.push(status(&url, "GET /v1/health/ HTTP/1.1\r\nhost: localhost\r\n\r\n").await);
    }
    assert!(open.iter().all(|(status, _)| status.ends_with("200")));
    assert_has(&status(&url, "").await.0, "503");
}

#[tokio::test]
async fn pages() {
    type Fields = std::collections::HashMap<String, zbus::OwnedVariant>;
    let (rig, _server, client) = Rig::running().await;
    rig.write("talk.jsonl", "{\"role\": \"user\", \"content\": \"kiln\"}\n".repeat(1001));
    let imported = rig.json(&["conversation", "import", "talk.jsonl"]).await;
    let id = imported["id"].as_str().unwrap();
    let count = |list: Value| list.as_array().unwrap().len();
    assert_eq!(count(rig.json(&["search", "kiln", "--limit", "201"]).await), 200);
    let route = format!("GET /v1/conversations/{id}/messages?limit=1001");
    assert_eq!(count(rig.api("all").await.ok(&route, Value::Null).await), 1000);

    let mut limit = options();
    limit.insert("limit", 1001_u32.into());
    let page: (Vec<Fields>, Fields) =
        client.call(&client.agent, "Agent1.History", &(id, limit)).await.unwrap();
    assert_eq!(page.0.len(), 1000);
}

#[tokio::test]
async fn events() {
    let rig = Rig::new().await;
    rig.ok(&["agent", "list"]).await;
    let line = "{\"time\": \"2999-01-01T00:00:00Z\", \"type\": \"x\", \"k\": 1}\n";
    rig.write(&newest_event_log(), line.repeat(10_001));
    assert_eq!(rig.ok(&["events", "--json", "--limit", "10001"]).await.lines().count(), 10_000);
}
