//! A shell script that sends what a trial sent, for those who do not have mcp-assay.

use std::{fmt::Write, time::Duration};

use mcp_assay_core::{
    MASK,
    event::Transport,
    ledger::{Exchange, Ledger},
    protocol::header,
};
use shell_words::quote;

use crate::client::Client;

/// With more messages than this, the script does not pause after each.
const MAX_PACED: usize = 60;
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// The handshakes, and all that was sent since the id `first`.
pub fn script(client: &Client, first: u64) -> String {
    let (settings, ledger) = (&client.server.settings, client.server.hub.ledger());
    let is_opening =
        |it: &Exchange| ["initialize", "notifications/initialized"].contains(&it.method()) || it.is_http("GET");
    let sent: Vec<_> = ledger.exchanges().filter(|it| it.id.0 > first || is_opening(it)).collect();
    let words = settings.launch.iter().flat_map(|launch| &launch.argv).map(|word| word.to_string_lossy());
    let command = shell_words::join(words.map(|word| settings.secrets.mask(&word).into_owned()));
    let names: Vec<_> = settings
        .launch
        .iter()
        .flat_map(|launch| &launch.env)
        .map(|(name, _)| name.escape_debug().to_string())
        .collect();
    let mut text =
        "#!/bin/sh\n# Sends the messages of the case of the same name, and prints what comes back.\n".to_owned();
    if !names.is_empty() {
        let _ = writeln!(text, "# The server needs these variables: {}", names.join(", "));
    }
    let start_time = client.server.start_time.get().unwrap_or_default().as_secs_f64().ceil().max(1.0);
    let mut lines = Vec::new();
    for (index, exchange) in sent.iter().enumerate() {
        // Only where we had waited for the reply ourselves.
        let next = sent.get(index + 1).filter(|next| {
            exchange.settled.is_some_and(|at| at < next.sent) || next.sent.since(exchange.sent) > SHORTEST_PAUSE
        });
        let pause =
            next.filter(|_| sent.len() <= MAX_PACED).map(|next| next.sent.since(exchange.sent).max(SHORTEST_PAUSE));
        if client.transport == Transport::Stdio {
            lines.push(printf(&[&exchange.request.body[..], b"\n"].concat(), client));
        } else {
            lines.push(curl(exchange, &ledger, client));
        }
        let pause = if index == 0 { Some(start_time) } else { pause.map(|it| it.as_secs_f64()) };
        lines.extend(pause.map(|seconds| format!("sleep {seconds:.1}")));
    }
    lines.push("sleep 1".to_owned());
    let _ = match (client.transport, command.is_empty()) {
        (Transport::Stdio, _) => writeln!(text, "{{\n  {}\n}} | {command}", lines.join("\n  ")),
        (_, true) => writeln!(text, "{SCRATCH}\n{}\nwait", lines.join("\n")),
        (_, false) => {
            let start = format!("{command} &\nserver=$!\nsleep {start_time}");
            writeln!(text, "{SCRATCH}\n{start}\n{}\nkill $server\nwait", lines.join("\n"))
        }
    };
    text
}

const SCRATCH: &str = "seen=$(mktemp -d)\ntrap 'rm -r \"$seen\"' EXIT";

/// Prints exactly these bytes, of which the script itself holds only the printable ASCII.
fn printf(bytes: &[u8], client: &Client) -> String {
    let mut format = String::new();
    for chunk in bytes.utf8_chunks() {
        for &byte in client.server.settings.secrets.mask(chunk.valid()).as_bytes().iter().chain(chunk.invalid()) {
            let _ = match byte {
                b'\n' => write!(format, "\\n"),
                b'%' | b'\\' => write!(format, "{0}{0}", char::from(byte)),
                b' '..=b'~' if byte != b'\'' && (byte != b'-' || !format.is_empty()) => {
                    write!(format, "{}", char::from(byte))
                }
                _ => write!(format, "\\{byte:03o}"),
            };
        }
    }
    format!("printf '{format}'")
}

/// In the background, as its reply may never come. What later requests need goes to `$seen`.
fn curl(exchange: &Exchange, ledger: &Ledger, client: &Client) -> String {
    let (settings, Some(head)) = (&client.server.settings, &exchange.request.http) else { return String::new() };
    let (connection, seconds) = (ledger.connection(exchange.connection), settings.timeout.as_secs().max(3));
    let seen = format!("\"$seen/{}\"", connection.id.0);
    let mut words = vec![format!("curl -sSN -m {seconds} -X {}", quote(&head.method))];
    for (name, value) in &head.headers.0 {
        let shown = if name == header::SESSION && Some(value) == connection.session.as_ref() {
            format!("\"$(grep -i '^{name}:' {seen} | tr -d '\\r')\"")
        } else {
            quote(&settings.secrets.mask(&if value.is_empty() {
                format!("{name};")
            } else {
                format!("{name}: {value}")
            }))
            .into_owned()
        };
        words.push(format!("-H {shown}"));
    }
    words.extend(settings.headers.keys().map(|name| format!("-H {}", quote(&format!("{name}: {MASK}")))));
    let Some(url) = client.server.url.borrow().clone() else { return String::new() };
    let whole = quote(&settings.secrets.mask(url.as_str())).into_owned();
    words.push(match (client.transport, head.method.as_str()) {
        (Transport::Sse, "GET") => format!("{whole} | tee {seen}"),
        (Transport::Sse, _) => {
            let path = format!("$(sed -n 's|^data: *\\(https*://[^/]*\\)*/|/|p' {seen} | head -n 1 | tr -d '\\r')");
            format!("{}\"{path}\"", quote(&url.origin().ascii_serialization()))
        }
        _ if exchange.method() == "initialize" && exchange.is_sound() => format!("-D {seen} {whole}"),
        _ => whole,
    });
    match head.method.as_str() {
        "POST" => format!("{} | {} --data-binary @- &", printf(&exchange.request.body, client), words.join(" ")),
        _ => format!("{} &", words.join(" ")),
    }
}
