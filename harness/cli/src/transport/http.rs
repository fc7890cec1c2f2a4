//! HTTP requests and their responses, for both HTTP transports.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    error::Error,
    pin::pin,
    rc::Rc,
    time::Duration,
};

use mcp_assay_core::{
    audit::is_loopback,
    event::{EventKind, Headers, RequestHead, ResponseHead, SendId, StreamEnd},
    wire::{Frame, Framing, MAX_FRAME_BYTES, SseDecoder},
};
use reqwest::{
    Client, Method, Response,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
};
use tokio::{
    sync::OwnedSemaphorePermit,
    task::{AbortHandle, spawn_local},
    time::timeout,
};
use url::Url;

use super::{Certificate, Tap, Throttle, intake::Intake, tls};

pub const USER_AGENT: &str = concat!("mcp-assay/", env!("CARGO_PKG_VERSION"));

/// Where a request goes, and every header that goes with it.
pub struct Envelope {
    pub url: Url,
    pub headers: HeaderMap,
}

impl Envelope {
    /// The request's own headers over the user's, of which it may have `removed` some.
    /// `url` must be on the target's origin, since the user's headers go with it.
    pub fn new(mut url: Url, mut headers: HeaderMap, head: &RequestHead, removed: &[String]) -> Self {
        for name in removed.iter().filter_map(|name| name.parse::<HeaderName>().ok()) {
            // A name and password in the URL would become this header.
            if name == AUTHORIZATION {
                let _ = url.set_username("").and(url.set_password(None));
            }
            headers.remove(name);
        }
        for (name, value) in &head.headers.0 {
            if let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), HeaderValue::from_bytes(value.as_bytes())) {
                headers.insert(name, value);
            }
        }
        Self { url, headers }
    }
}

/// One client, with TCP connections of its own.
pub struct Http {
    url: Url,
    certificates: Vec<Certificate>,
    timeout: Duration,
    throttle: Rc<Throttle>,
    tap: Tap,
    title_case: Client,
    lower_case: OnceCell<Client>,
    open: Rc<RefCell<HashMap<SendId, AbortHandle>>>,
}

impl Http {
    /// It reaches this URL's origin.
    pub fn new(
        url: Url,
        certificates: Vec<Certificate>,
        timeout: Duration,
        throttle: Rc<Throttle>,
        tap: Tap,
    ) -> Result<Self, String> {
        let title_case = client(&url, &certificates, true)?;
        let (lower_case, open) = Default::default();
        Ok(Self { url, certificates, timeout, throttle, tap, title_case, lower_case, open })
    }

    pub fn send(
        &self,
        send: SendId,
        Envelope { url, headers }: Envelope,
        head: &RequestHead,
        body: Vec<u8>,
        permit: Option<OwnedSemaphorePermit>,
    ) {
        let lower_case = || {
            self.lower_case
                .get_or_init(|| client(&self.url, &self.certificates, false).unwrap_or(self.title_case.clone()))
        };
        let client = if head.lower_case { lower_case() } else { &self.title_case };
        let method = head.method.parse().unwrap_or(Method::POST);
        let request = client.request(method.clone(), url).headers(headers);
        let request = if method == Method::POST { request.body(body) } else { request };
        let (tap, throttle, open) = (self.tap.clone(), self.throttle.clone(), self.open.clone());
        // The head of a GET stream may not come until its first event.
        let permit = permit.filter(|_| method != Method::GET);
        let patience = self.timeout;
        let task = spawn_local(async move {
            let mut sending = pin!(request.send());
            let in_time = timeout(patience, &mut sending).await;
            // An overdue request gives up its place, or a silent server would soon hold them all.
            drop(permit);
            let response = match in_time {
                Ok(response) => response,
                Err(_) => sending.await,
            };
            let outcome = async { receive(response?, send, &tap, &throttle).await }.await;
            let end = outcome.unwrap_or_else(|error| StreamEnd::Broken(cause(&error)));
            open.borrow_mut().remove(&send);
            tap.feed(EventKind::StreamEnded { send, end });
        });
        self.open.borrow_mut().insert(send, task.abort_handle());
    }

    pub fn disconnect(&self, send: SendId) {
        let task = self.open.borrow_mut().remove(&send);
        if let Some(task) = task {
            task.abort();
            self.tap.feed(EventKind::StreamEnded { send, end: StreamEnd::ClosedByClient });
        }
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.open.borrow().values().for_each(AbortHandle::abort);
    }
}

fn client(url: &Url, certificates: &[Certificate], title_case: bool) -> Result<Client, String> {
    let builder = builder(url, certificates)?.user_agent(USER_AGENT);
    let builder = if title_case { builder.http1_title_case_headers() } else { builder };
    builder.build().map_err(|error| format!("cannot set up HTTP: {}", cause(&error)))
}

/// For a client that reaches this URL's origin, and neither follows nor repeats anything by itself.
pub fn builder(url: &Url, certificates: &[Certificate]) -> Result<reqwest::ClientBuilder, String> {
    let mut builder = Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    // Loading the system's certificates takes longer than testing a small server.
    if is_loopback(url) && url.scheme() == "http" {
        return Ok(builder.tls_certs_only([]));
    }
    let config = tls::config(certificates).map_err(|error| format!("cannot set up TLS: {error}"))?;
    Ok(builder.tls_backend_preconfigured(config))
}

pub fn head_of(response: &Response) -> ResponseHead {
    ResponseHead { status: response.status().as_u16(), headers: fields(response.headers()) }
}

pub fn fields(headers: &HeaderMap) -> Headers {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    Headers(headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect())
}

async fn receive(mut response: Response, send: SendId, tap: &Tap, throttle: &Throttle) -> reqwest::Result<StreamEnd> {
    let head = head_of(&response);
    let is_event_stream = head.is_event_stream();
    throttle.obey(&head);
    tap.feed(EventKind::Head { send, head });
    let mut intake = Intake::new(tap.clone(), Some(send));
    if is_event_stream {
        let mut events = SseDecoder::default();
        while let Some(chunk) = response.chunk().await? {
            if !intake.take(chunk.len(), events.push(&chunk), events.held()).await {
                return Ok(StreamEnd::ClosedByClient);
            }
        }
        intake.take(0, events.finish(), 0).await;
        return Ok(StreamEnd::Finished);
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        let too_long = (bytes.len() > MAX_FRAME_BYTES).then(Frame::too_long);
        if !intake.take(chunk.len(), too_long, bytes.len()).await {
            return Ok(StreamEnd::ClosedByClient);
        }
    }
    let body = (!bytes.is_empty()).then_some(Frame { bytes, framing: Framing::Body });
    Ok(if intake.take(0, body, 0).await { StreamEnd::Finished } else { StreamEnd::ClosedByClient })
}

/// The innermost error, which names the cause and not the URL.
pub fn cause(error: &reqwest::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
