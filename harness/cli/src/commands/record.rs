//! `record`.

use std::{io, net::Ipv4Addr, path::PathBuf, rc::Rc};

use mcp_assay_core::{event::How, recording::Seen};
use tokio::net::TcpListener;
use url::Url;

use super::{Status, UsageError, supervision::on_event_loop};
use crate::{
    client::Server,
    console,
    options::Options,
    platform,
    proxy::{self, Journal, JournalWriter},
    settings::Settings,
    transport,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mcp-assay record --out session.jsonl -- node server.js\n  \
                        mcp-assay record --out session.jsonl --listen 4000 http://localhost:3000/mcp")]
pub struct Arguments {
    /// The recording; one that exists is added to
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// For a URL: the port on 127.0.0.1 that the client is to use [default: any that is free]
    #[arg(long, value_name = "PORT", requires = "url")]
    listen: Option<u16>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "url")]
    ca_cert: Option<PathBuf>,
    /// Record the built-in reference server
    #[arg(long, conflicts_with_all = ["url", "command"])]
    demo: bool,
    /// The server's URL. With a command as well, that command is started first
    url: Option<String>,
    /// The command that starts the server
    #[arg(last = true, required_unless_present_any = ["url", "demo"])]
    command: Vec<String>,
}

pub fn record(Arguments { out, listen, ca_cert, demo, url, command }: Arguments) -> Result<Status, UsageError> {
    let target_words = url.iter().chain(&command).cloned().collect();
    let mut settings = Settings::new(Options { url, command, demo, ca_cert, ..Options::default() })?;
    if let Some(launch) = &mut settings.launch {
        launch.env = std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value)).collect();
        platform::adopt_orphans();
    }
    let settings = Rc::new(settings);
    let journal = Journal::open(&out, target_words)?;
    journal.writer.note(Seen::Started { target: settings.label(), local: settings.is_local() });
    on_event_loop(async {
        let outcome = match (&settings.url, &settings.launch) {
            (None, Some(launch)) => proxy::stdio::relay(launch, &journal.writer).await,
            (Some(url), _) => serve(&settings, url, listen.unwrap_or_default(), &journal.writer).await,
            (None, None) => unreachable!("the settings have a target"),
        };
        let (last, status) = outcome.unwrap_or_else(|error| {
            console::complain(&settings.secrets.mask(&error.to_string()));
            (Seen::Stopped, 3)
        });
        // Before the clean-up, whose effects are not the server's doing.
        journal.close(last);
        Status::Other(status)
    })
}

/// Until a signal, which is the usual way to end it, or until a server that we started fails.
async fn serve(settings: &Rc<Settings>, url: &Url, port: u16, journal: &JournalWriter) -> io::Result<(Seen, u8)> {
    let interrupted = platform::interrupted()?;
    let builder = transport::builder(url, &settings.certificates).map_err(io::Error::other)?;
    let client = builder.http1_title_case_headers().build().map_err(io::Error::other)?;
    let server = Server::new(settings.clone());
    let relay = async {
        server.start().await.map_err(io::Error::other)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.map_err(|error| io::Error::other(format!("cannot listen on port {port}: {error}")))?;
        let own = format!("http://{}{}", listener.local_addr()?, settings.secrets.mask(url.path()));
        console::mention(&format!("recording: point the client at {own} and stop with Ctrl-C"));
        tokio::select! {
            outcome = proxy::http::relay(listener, url.clone(), client, journal.clone()) => outcome.map(|()| Seen::Stopped),
            last = failure(&server, journal) => Ok(last),
        }
    };
    let outcome = tokio::select! {
        biased;
        _ = interrupted => Ok((Seen::Stopped, 0)),
        last = relay => last.map(|last| (last, 1)),
    };
    // The end of the server's streams is our doing.
    journal.note(outcome.as_ref().map_or(Seen::Stopped, |(last, _)| last.clone()));
    server.stop().await;
    outcome
}

/// A launcher may exit with success and leave the server running.
async fn failure(server: &Server, journal: &JournalWriter) -> Seen {
    if let Some(process) = server.process()
        && let How::Exited { success: false, status } = process.exited().await
    {
        console::complain(&format!("the server ended with {status}"));
        journal.note(Seen::Stderr(process.ending(How::Stuck(std::time::Duration::ZERO)).stderr.into_bytes()));
        return if process.was_stopped() { Seen::Stopped } else { Seen::Exited { success: false, status } };
    }
    std::future::pending().await
}
