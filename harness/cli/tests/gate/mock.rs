//! A small HTTP server whose surface a test can change between runs.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

pub struct Mock {
    pub url: String,
    /// `name`, `capabilities`, `instructions`, `tools`, `pageSize`, and the `result` of every call.
    /// The names of the tools that were called collect under `called`, and the head of each request under `heads`.
    /// A call is cut off if its `result` is null, and gets no response if it is `silence`.
    /// `refusal` is a `method` and the HTTP `status` that it gets, which may have header lines after it.
    state: Arc<Mutex<Value>>,
}

pub fn tool(name: &str) -> Value {
    json!({
        "name": name,
        "description": "Looks something up.",
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
        "inputSchema": {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "string"}}},
    })
}

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(json!({
            "name": "mock", "capabilities": {"tools": {}}, "instructions": "Be brief.", "called": [], "heads": [],
            "tools": [tool("first"), tool("second")], "pageSize": 10, "refusal": null,
            "result": {"content": [{"type": "text", "text": "Done."}]},
        })));
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || serve(&stream, &state));
            }
        });
        Self { url, state }
    }

    pub fn set(&self, pointer: &str, value: Value) {
        *self.state.lock().unwrap().pointer_mut(pointer).unwrap() = value;
    }

    pub fn was_called(&self, name: &str) -> bool {
        self.calls_of(name) > 0
    }

    pub fn calls_of(&self, name: &str) -> usize {
        self.state.lock().unwrap()["called"].as_array().unwrap().iter().filter(|it| *it == name).count()
    }

    pub fn heads(&self) -> Vec<String> {
        serde_json::from_value(self.state.lock().unwrap()["heads"].clone()).unwrap()
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<Value>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    state.lock().unwrap()["heads"].as_array_mut()?.push(head.join("\n").into());
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let refusal = state.lock().unwrap()["refusal"].clone();
    if let Some(status) = refusal["status"].as_str().filter(|_| refusal["method"] == request["method"]) {
        return write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").ok();
    }
    let (status, reply) = match request.get("id") {
        _ if !head.first()?.starts_with("POST") => (405, String::new()),
        _ if !request.is_object() => (400, String::new()),
        None => (202, String::new()),
        Some(id) => {
            let answered = answer(&request, &mut state.lock().unwrap());
            let (member, value) = match answered {
                Ok(Value::Null) => return None,
                Ok(result) if result == "silence" => return reader.read(&mut [0]).ok().map(drop),
                Ok(result) => ("result", result),
                Err(code) => ("error", json!({"code": code, "message": "Refused"})),
            };
            (200, json!({"jsonrpc": "2.0", "id": id, member: value}).to_string())
        }
    };
    let head = format!("content-type: application/json\r\nconnection: close\r\ncontent-length: {}", reply.len());
    stream.write_all(format!("HTTP/1.1 {status} -\r\n{head}\r\n\r\n{reply}").as_bytes()).ok()
}

fn answer(request: &Value, state: &mut Value) -> Result<Value, i64> {
    let params = &request["params"];
    match request["method"].as_str().unwrap_or_default() {
        "ping" => Ok(json!({})),
        "initialize" => Ok(json!({
            "protocolVersion": "2025-11-25", "capabilities": state["capabilities"],
            "instructions": state["instructions"], "serverInfo": {"name": state["name"], "version": "1"},
        })),
        "tools/list" if state["capabilities"]["tools"].is_object() => {
            let tools = state["tools"].as_array().ok_or(-32603)?;
            let start: usize = params["cursor"].as_str().map_or(Ok(0), str::parse).or(Err(-32602))?;
            let end = tools.len().min(start + state["pageSize"].as_u64().unwrap() as usize);
            let mut page = json!({"tools": tools.get(start..end).ok_or(-32602)?});
            if end < tools.len() {
                page["nextCursor"] = end.to_string().into();
            }
            Ok(page)
        }
        "tools/call" => {
            state["tools"]
                .as_array()
                .and_then(|it| it.iter().find(|tool| tool["name"] == params["name"]))
                .ok_or(-32602)?;
            state["called"].as_array_mut().unwrap().push(params["name"].clone());
            Ok(state["result"].clone())
        }
        _ => Err(-32601),
    }
}
