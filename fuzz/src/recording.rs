//! Any traffic can be recorded and judged, and the recording shows no secret.

use std::time::Duration;

use mcp_assay_core::{
    Secrets,
    event::{Headers, Pipe, RequestHead, ResponseHead, StreamEnd},
    recording::{Recorder, Replay, Scenario, Seen},
};

const SECRET: &str = "s3cret-of-the-user";

/// Each line is one thing that a proxy sees, and its first character says which.
pub fn check(bytes: &[u8]) {
    let mut secrets = Secrets::default();
    secrets.add_named("token", SECRET);
    let (mut recorder, mut replay) = (Recorder::new(1, secrets), Replay::new(Duration::from_secs(1), |_| true));
    replay.scenario = Some(Scenario::default());
    let mut send = 0;
    let lines = bytes.split(|byte| *byte == b'\n').filter_map(<[u8]>::split_first);
    let traffic = lines.map(|(kind, rest)| {
        let text = rest.split(|byte| *byte == b'$').collect::<Vec<_>>().join(SECRET.as_bytes());
        let header = |name: &str, value: &str| Headers(vec![(name.to_owned(), value.to_owned())]);
        let head = |media| ResponseHead { status: 200, headers: header("content-type", media) };
        match kind {
            b'>' => Seen::Stdin([&text[..], b"\n"].concat()),
            b'!' => Seen::Stderr(text),
            b'P' | b'G' | b'D' => {
                send += 1;
                let method = if *kind == b'P' {
                    "POST"
                } else if *kind == b'G' {
                    "GET"
                } else {
                    "DELETE"
                }
                .to_owned();
                let head = RequestHead { method, headers: header("authorization", SECRET), lower_case: false };
                Seen::Request { send, path: "/mcp".to_owned(), head, body: text }
            }
            b'J' => Seen::Head { send, head: head("application/json") },
            b'S' => Seen::Head { send, head: head("text/event-stream") },
            b'B' => Seen::Chunk { send, bytes: text },
            b'E' => Seen::Chunk { send, bytes: [b"data: ", &text[..], b"\n\n"].concat() },
            b'.' => Seen::StreamEnded { send, end: StreamEnd::Finished },
            b'C' => Seen::PipeClosed(Pipe::Stdin),
            b'X' => Seen::Exited { success: false, status: "exit status: 1".to_owned() },
            b'R' => started(),
            _ => Seen::Stdout([&text[..], b"\n"].concat()),
        }
    });
    for (index, seen) in std::iter::once(started()).chain(traffic).enumerate() {
        for entry in recorder.take(index as u64 * 100_000, seen) {
            let line = serde_json::to_string(&entry).unwrap();
            assert!(!line.contains(SECRET), "{line}");
            replay.take(serde_json::from_str(&line).unwrap());
        }
    }
    replay.finish(true);
    replay.scenario.and_then(|mut scenario| scenario.yaml("recorded"));
}

fn started() -> Seen {
    Seen::Started { target: "server".to_owned(), local: true }
}
