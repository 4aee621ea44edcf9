//! A scripted HTTP server, with control over every byte. It remembers what it was sent.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};

use super::soon;

const CHAT: &str = "/v1/chat/completions";

type Player = Box<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;

pub struct Model {
    pub url: String,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// The queued replies for each path. Each is used once.
    scripts: Mutex<HashMap<String, VecDeque<Reply>>>,
    /// The fallback reply for each path, used when its queue is empty.
    standing: Mutex<HashMap<String, Reply>>,
    /// Computes the reply to a request when the queue is empty.
    players: Mutex<Vec<Player>>,
    /// If set, it is locked during each reply, to imitate a server with only one slot.
    slot: OnceLock<tokio::sync::Mutex<()>>,
    requests: watch::Sender<Vec<Request>>,
    released: Notify,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

#[derive(Clone)]
pub struct Reply(Vec<Part>);

#[derive(Clone)]
enum Part {
    Bytes(Vec<u8>),
    /// Waits for `Model::release`.
    Hold,
    Heartbeats,
}

impl Reply {
    pub fn http(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Self {
        let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n");
        Self(vec![Part::Bytes([head.as_bytes(), body.as_ref()].concat())])
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::http(status, "content-type: application/json\r\n", body.to_string())
    }

    pub fn stream() -> Self {
        Self::http(200, "content-type: text/event-stream\r\n", "")
    }

    pub fn text(text: &str) -> Self {
        Self::stream().say(text).finish("stop")
    }

    pub fn calls(calls: &[(&str, Value)]) -> Self {
        let add = |reply: Self, (name, arguments): &(&str, Value)| reply.call(name, &arguments.to_string());
        calls.iter().fold(Self::stream(), add).finish("tool_calls")
    }

    pub fn say(self, text: &str) -> Self {
        self.delta(&json!({"content": text}))
    }

    pub fn call(self, name: &str, arguments: &str) -> Self {
        let id = format!("call-{}", self.0.len());
        self.delta(&json!({"tool_calls": [{"index": 0, "id": id, "function": {"name": name, "arguments": arguments}}]}))
    }

    pub fn delta(self, delta: &Value) -> Self {
        self.event(&json!({"choices": [{"delta": delta}]}))
    }

    pub fn event(self, event: &Value) -> Self {
        self.then(Part::Bytes(format!("data: {event}\n\n").into()))
    }

    pub fn finish(self, reason: &str) -> Self {
        self.event(&json!({"choices": [{"delta": {}, "finish_reason": reason}]}))
            .then(Part::Bytes(b"data: [DONE]\n\n".into()))
    }

    pub fn hold(self) -> Self {
        self.then(Part::Hold)
    }

    /// Sends SSE comment lines for ever.
    pub fn heartbeats(self) -> Self {
        self.then(Part::Heartbeats)
    }

    fn then(mut self, part: Part) -> Self {
        self.0.push(part);
        self
    }
}

impl Request {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    pub fn roles(&self) -> Vec<&str> {
        self.messages().iter().map(|message| message["role"].as_str().unwrap()).collect()
    }

    pub fn system(&self) -> &str {
        self.messages()[0]["content"].as_str().unwrap()
    }

    pub fn last(&self) -> &str {
        self.messages().last().unwrap()["content"].as_str().unwrap()
    }

    pub fn text(&self) -> String {
        self.body["messages"].to_string()
    }

    pub fn has_tools(&self) -> bool {
        self.body.get("tools").is_some()
    }
}

impl Model {
    /// With no script, it says "ok".
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let model =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), shared: Arc::default() };
        model.always(CHAT, Reply::text("ok"));
        let shared = model.shared.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(shared.clone().serve(BufReader::new(stream)));
            }
        });
        model
    }

    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script_at(CHAT, replies);
    }

    pub fn script_at(&self, path: &str, replies: impl IntoIterator<Item = Reply>) {
        self.shared.scripts.lock().unwrap().entry(path.into()).or_default().extend(replies);
    }

    pub fn always(&self, path: &str, reply: Reply) {
        self.shared.standing.lock().unwrap().insert(path.into(), reply);
    }

    pub fn play(&self, player: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        let player = move |request: &Request| (request.path == CHAT).then(|| player(request));
        self.shared.players.lock().unwrap().push(Box::new(player));
    }

    /// Like `play`, for a request to a model in any dialect.
    pub fn play_all(&self, player: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        let player = move |request: &Request| (request.body["stream"] == true).then(|| player(request));
        self.shared.players.lock().unwrap().push(Box::new(player));
    }

    /// Like `play`, for the requests to one path.
    pub fn play_at(&self, path: &'static str, player: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        let player = move |request: &Request| (request.path == path).then(|| player(request));
        self.shared.players.lock().unwrap().push(Box::new(player));
    }

    pub fn have_one_slot(&self) {
        self.shared.slot.get_or_init(Default::default);
    }

    pub fn release(&self) {
        self.shared.released.notify_one();
    }

    /// Drops the recorded requests, which would use too much memory in a long test.
    pub fn forget_requests(&self) {
        self.shared.requests.send_modify(Vec::clear);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests_at(CHAT)
    }

    pub fn all_requests(&self) -> Vec<Request> {
        self.shared.requests.borrow().clone()
    }

    pub fn requests_at(&self, path: &str) -> Vec<Request> {
        self.shared.requests.borrow().iter().filter(|request| request.path == path).cloned().collect()
    }

    pub fn last_request(&self) -> Request {
        self.requests().pop().unwrap()
    }

    /// Waits for the chat request with this index.
    pub async fn request(&self, index: usize) -> Request {
        self.until(|all| all.iter().filter(|request| request.path == CHAT).count() > index).await;
        self.requests().swap_remove(index)
    }

    pub async fn until(&self, is_enough: impl Fn(&[Request]) -> bool) {
        drop(
            soon("a request", self.shared.requests.subscribe().wait_for(|all| is_enough(all))).await.unwrap(),
        );
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, mut stream: BufReader<TcpStream>) -> Option<()> {
        let request = read_request(&mut stream).await?;
        let scripted = self.scripts.lock().unwrap().get_mut(&request.path).and_then(VecDeque::pop_front);
        let played = || self.players.lock().unwrap().iter().find_map(|player| player(&request));
        let _slot =
            futures_util::future::OptionFuture::from(self.slot.get().map(tokio::sync::Mutex::lock)).await;
        let reply =
            scripted.or_else(played).or_else(|| self.standing.lock().unwrap().get(&request.path).cloned());
        self.requests.send_modify(|all| all.push(request));
        for part in reply.unwrap_or_else(|| Reply::http(404, "", "no such route")).0 {
            match part {
                Part::Bytes(bytes) => stream.write_all(&bytes).await.ok()?,
                Part::Hold => self.released.notified().await,
                Part::Heartbeats => loop {
                    stream.write_all(b": heartbeat\n").await.ok()?;
                    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
                },
            }
        }
        Some(())
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> Option<Request> {
    let mut lines = stream.lines();
    let path = lines.next_line().await.ok()??.split(' ').nth(1)?.to_owned();
    let mut headers = HashMap::new();
    while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
        headers.insert(name.to_lowercase(), value.to_owned());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;
    Some(Request { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}
