//! Stands in for a server's origin, on loopback.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use axum::{
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use futures_util::stream;
use mcp_assay_core::{
    event::{RequestHead, StreamEnd},
    recording::Seen,
    wire::MAX_FRAME_BYTES,
};
use tokio::net::TcpListener;
use url::Url;

use super::JournalWriter;
use crate::{
    console,
    transport::{cause, fields, head_of},
};

/// These concern one connection, and each side of the proxy has its own.
const HOP_BY_HOP: [&str; 6] = ["connection", "proxy-connection", "keep-alive", "te", "transfer-encoding", "upgrade"];

struct Proxy {
    target: Url,
    client: reqwest::Client,
    journal: JournalWriter,
    last_send: AtomicU64,
}

pub async fn relay(
    listener: TcpListener,
    target: Url,
    client: reqwest::Client,
    journal: JournalWriter,
) -> io::Result<()> {
    let proxy = Arc::new(Proxy { target, client, journal, last_send: AtomicU64::new(0) });
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    axum::serve(listener, axum::Router::new().fallback(forward).with_state(proxy)).await
}

async fn forward(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    // The server sees its own name in Host, so its defence against DNS rebinding falls to us.
    if !names_loopback(&head.headers) {
        return (StatusCode::FORBIDDEN, "mcp-assay record serves localhost only\n").into_response();
    }
    let Ok(body) = to_bytes(body, MAX_FRAME_BYTES).await else {
        return (StatusCode::PAYLOAD_TOO_LARGE, "mcp-assay record takes bodies of up to 64 MiB\n").into_response();
    };
    let is_endpoint = head.uri.path().trim_end_matches('/') == proxy.target.path().trim_end_matches('/');
    let mut url = proxy.target.clone();
    url.set_path(head.uri.path());
    url.set_query(head.uri.query().or(proxy.target.query().filter(|_| is_endpoint)));
    remove_hop_by_hop(&mut head.headers);
    // It names us. The client would have sent the server's name, which is filled in below.
    head.headers.remove(header::HOST);

    // What else passes, such as OAuth's exchange of tokens, is none of the recording's business.
    let is_message = || serde_json::from_slice::<serde_json::Value>(&body).is_ok_and(|it| it.get("jsonrpc").is_some());
    let is_mcp = ["POST", "GET", "DELETE"].contains(&head.method.as_str()) && (is_endpoint || is_message());
    let send = proxy.last_send.fetch_add(1, Ordering::Relaxed);
    let mut log = Log { journal: is_mcp.then(|| proxy.journal.clone()), send };
    log.note(|| Seen::Request {
        send,
        path: url[url::Position::BeforePath..].to_owned(),
        head: RequestHead { method: head.method.to_string(), headers: fields(&head.headers), lower_case: false },
        body: body.to_vec(),
    });
    match proxy.client.request(head.method, url).headers(head.headers).body(body).send().await {
        Ok(response) => pass_back(response, log),
        Err(error) => {
            log.end(StreamEnd::Broken(cause(&error)));
            (StatusCode::BAD_GATEWAY, format!("mcp-assay record cannot reach the server: {}\n", cause(&error)))
                .into_response()
        }
    }
}

fn pass_back(response: reqwest::Response, mut log: Log) -> Response {
    let (status, mut headers, send) = (response.status(), response.headers().clone(), log.send);
    log.note(|| Seen::Head { send, head: head_of(&response) });
    if log.journal.is_some() && status.is_redirection() && headers.get(header::LOCATION).is_some_and(is_absolute) {
        console::mention("the server redirects to an absolute URL, which leads the client past the recorder");
    }
    remove_hop_by_hop(&mut headers);
    // A body of known length is not read past its last byte, so its end is never seen.
    let left = response.content_length();
    if left == Some(0) {
        log.end(StreamEnd::Finished);
    }
    let chunks = stream::try_unfold((response, log, left), move |(mut response, mut log, left)| async move {
        let chunk = response.chunk().await.inspect_err(|error| log.end(StreamEnd::Broken(cause(error))))?;
        chunk.iter().for_each(|bytes| log.note(|| Seen::Chunk { send, bytes: bytes.to_vec() }));
        let left = left.zip(chunk.as_ref()).map(|(left, bytes)| left.saturating_sub(bytes.len() as u64));
        if chunk.is_none() || left == Some(0) {
            log.end(StreamEnd::Finished);
        }
        reqwest::Result::Ok(chunk.map(|bytes| (bytes, (response, log, left))))
    });
    let mut reply = Response::new(Body::from_stream(chunks));
    (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
    reply
}

/// One request's part of the recording. It is dropped early when the client goes away.
struct Log {
    journal: Option<JournalWriter>,
    send: u64,
}

impl Log {
    fn note(&self, seen: impl FnOnce() -> Seen) {
        self.journal.as_ref().inspect(|journal| journal.note(seen()));
    }

    fn end(&mut self, end: StreamEnd) {
        self.note(|| Seen::StreamEnded { send: self.send, end });
        self.journal = None;
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.end(StreamEnd::ClosedByClient);
    }
}

fn is_absolute(location: &HeaderValue) -> bool {
    location.to_str().is_ok_and(|text| Url::parse(text).is_ok())
}

fn names_loopback(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).and_then(|value| value.to_str().ok()).unwrap_or_default();
    ["localhost", "127.0.0.1"].contains(&host.split(':').next().unwrap_or_default())
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}
