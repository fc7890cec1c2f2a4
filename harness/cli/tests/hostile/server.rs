//! A small correct server that plays one trick.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
};

use serde_json::{Value, json};

use crate::tricks::Trick;

const VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Lines,
    Events,
    Body,
}

/// Where the answer to one request goes.
pub struct Outlet {
    pub writer: Box<dyn Write + Send>,
    framing: Framing,
    /// The HTTP head, until it has been sent.
    pub head: Option<String>,
}

impl Outlet {
    pub fn stdout() -> Self {
        Self { writer: Box::new(io::stdout()), framing: Framing::Lines, head: None }
    }

    pub fn raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.head.take().map_or(Ok(()), |head| self.writer.write_all(head.as_bytes()))?;
        self.writer.write_all(bytes)?;
        self.writer.flush()
    }

    pub fn framed(&self, message: impl std::fmt::Display) -> String {
        match self.framing {
            Framing::Lines => format!("{message}\n"),
            Framing::Events => format!("data: {message}\n\n"),
            Framing::Body => message.to_string(),
        }
    }

    pub fn send(&mut self, message: impl std::fmt::Display) -> io::Result<()> {
        self.raw(self.framed(message).as_bytes())
    }
}

pub fn tool(name: &str, schema: Value) -> Value {
    let annotations = json!({"readOnlyHint": true, "openWorldHint": false});
    json!({"name": name, "description": "Does nothing.", "annotations": annotations, "inputSchema": schema})
}

fn outcome(method: &str, params: &Value) -> Result<Value, i32> {
    let text = json!({"type": "text", "text": "Done."});
    Ok(match method {
        "initialize" => {
            let version = VERSIONS.into_iter().find(|it| params["protocolVersion"] == *it).unwrap_or(VERSIONS[0]);
            let capabilities = json!({"tools": {}, "prompts": {}, "logging": {}});
            let info = json!({"name": "hostile", "version": "1"});
            json!({"protocolVersion": version, "capabilities": capabilities, "serverInfo": info})
        }
        "ping" | "logging/setLevel" => json!({}),
        "tools/list" => {
            json!({"tools": [tool("one", json!({"type": "object"})), tool("two", json!({"type": "object"}))]})
        }
        "tools/call" if params["name"] == "one" || params["name"] == "two" => {
            json!({"content": [text], "isError": true})
        }
        "prompts/list" => json!({"prompts": [{"name": "hello"}]}),
        "prompts/get" if params["name"] == "hello" => json!({"messages": [{"role": "user", "content": text}]}),
        "tools/call" | "prompts/get" => return Err(-32602),
        _ => return Err(-32601),
    })
}

fn error(id: &Value, code: i32) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": "Refused."}})
}

/// `None` for a notification or a response.
fn reply_to(request: &Value) -> Option<Value> {
    let (id, method) = (&request["id"], request["method"].as_str());
    let has_id = id.is_string() || id.is_i64();
    match method.filter(|_| request["jsonrpc"] == "2.0") {
        Some(method) if has_id => Some(match outcome(method, &request["params"]) {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(code) => error(id, code),
        }),
        Some(_) if request.get("id").is_none() => None,
        None if request.get("result").or(request.get("error")).is_some() => None,
        _ => Some(error(if has_id { id } else { &Value::Null }, -32600)),
    }
}

fn answer(trick: &Trick, request: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    let is_played =
        reply.get("result").is_some() && request["method"].as_str().is_some_and(|it| it.starts_with(trick.on));
    if is_played { (trick.play)(request, reply, outlet) } else { outlet.send(reply) }
}

pub fn serve_stdio(trick: &Trick) -> io::Result<()> {
    for line in io::stdin().lock().split(b'\n') {
        let request = serde_json::from_slice(&line?).unwrap_or_default();
        if let Some(reply) = reply_to(&request) {
            answer(trick, &request, reply, &mut Outlet::stdout())?;
        }
    }
    Ok(())
}

pub fn serve_http(trick: &'static Trick, framing: Framing, port: u16) -> io::Result<()> {
    for stream in TcpListener::bind(("127.0.0.1", port))?.incoming().flatten() {
        std::thread::spawn(move || exchange(trick, framing, stream));
    }
    Ok(())
}

fn exchange(trick: &Trick, framing: Framing, stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let fields = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value)).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|it| it.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let reply = reply_to(&request);
    let status = match &reply {
        _ if headers.contains_key("origin") => 403,
        _ if headers.get("mcp-protocol-version").is_some_and(|it| !VERSIONS.contains(it)) => 400,
        _ if !head.first().is_some_and(|line| line.starts_with("POST")) => 405,
        None if request["params"].is_string() => 400,
        None => 202,
        Some(reply) if reply["error"]["code"] == -32600 => 400,
        Some(_) => 200,
    };
    let media_type = if framing == Framing::Events && status == 200 { "text/event-stream" } else { "application/json" };
    let head = format!("HTTP/1.1 {status} -\r\nContent-Type: {media_type}\r\nConnection: close\r\n\r\n");
    let mut outlet = Outlet { writer: Box::new(stream), framing, head: Some(head) };
    match reply.filter(|_| status == 200) {
        Some(reply) => answer(trick, &request, reply, &mut outlet),
        None => outlet.raw(b""),
    }
}
