//! `record` and `judge`, with a client that the tests play.
#![cfg(unix)]

mod support;

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Command, Output, Stdio},
};

use mcp_assay_reports::{Outcome, Run};
use serde_json::{Value, json};
use support::{PROGRAM, Ran, assay_in, proxy::Proxy, reference};

const FILE: &str = "recording";

fn recorder(folder: &Path, server: &[&str]) -> Command {
    let mut command = Command::new(PROGRAM);
    command.current_dir(folder).args(["record", "--out", FILE, "--"]).args(server);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn pipe(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input);
    child.wait_with_output().unwrap()
}

fn request(id: usize, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn initialize() -> Value {
    let info = json!({"name": "test", "version": "1"});
    request(0, "initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}))
}

fn call(id: usize, name: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({"name": name, "arguments": arguments}))
}

/// Sends each message after the reply to the last; then closes stdin, or sends a signal.
fn converse(folder: &Path, flags: &[&str], messages: &[Value], signal: Option<&str>) {
    let mut child = recorder(folder, &[&[PROGRAM, "serve"], flags].concat()).spawn().unwrap();
    let (mut stdin, mut replies) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let opening = [initialize(), json!({"jsonrpc": "2.0", "method": "notifications/initialized"})];
    for message in opening.iter().chain(messages) {
        writeln!(stdin, "{message}").unwrap();
        if message.get("id").is_some() {
            replies.find(|line| line.as_ref().unwrap().contains(&format!(r#""id":{}"#, message["id"])));
        }
    }
    // With no signal either, the server is expected to end by itself.
    match signal {
        Some("none") => {}
        Some(signal) => drop(Command::new("kill").args([signal, &child.id().to_string()]).status()),
        None => drop(stdin),
    }
    child.wait().unwrap();
}

fn judge(folder: &Path, flags: &[&str]) -> Ran {
    assay_in(folder, "judge", &[&[FILE, "--verbose"], flags].concat())
}

#[test]
fn bytes_environment_and_exit_status_pass_unchanged() {
    let folder = tempfile::tempdir().unwrap();
    let input = b"{\"a\": 1}\r\n\n\xff\xfe not json\n{\"password\":\"hunter2hunter2\"} no newline";
    let mut command = recorder(folder.path(), &["sh", "-c", "cat; echo \"$GREETING\" >&2; exit 7"]);
    let output = pipe(command.env("GREETING", "hello"), input);
    assert_eq!((&output.stdout[..], &output.stderr[..], output.status.code()), (&input[..], &b"hello\n"[..], Some(7)));
    assert_eq!(judge(folder.path(), &[]).status, 3);
}

#[test]
fn credentials_are_masked_and_the_file_is_private() {
    let folder = tempfile::tempdir().unwrap();
    let secrets = ["from-the-env", "from-an-option", "from-a-member", "from-nested", "ghp_0123456789abcdefghijABCD"];
    let nested = json!({"access_token": secrets[3]}).to_string();
    let message = json!({"api_key": secrets[2], "text": nested, "echo": secrets.join(" "), "kept": "plain words"});
    let mut command = recorder(folder.path(), &["sh", "-c", "cat; echo $MY_TOKEN >&2", "--token", secrets[1]]);
    pipe(command.env("MY_TOKEN", secrets[0]), format!("{message}\n").as_bytes());
    let text = std::fs::read_to_string(folder.path().join(FILE)).unwrap();
    assert!(text.contains("plain words") && !secrets.iter().any(|secret| text.contains(secret)), "{text}");
    assert_eq!(folder.path().join(FILE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn what_real_hosts_do_is_no_finding() {
    let folder = tempfile::tempdir().unwrap();
    let messages = [
        call(1, "find_orders", json!({"limit": "many"})),
        call(1, "toggle_sale", json!({})),
        call(1, "sale_terms", json!({})),
        call(1, "no_such_tool", json!({})),
        request(1, "resources/list", json!({"cursor": "from an earlier session"})),
    ];
    for signal in [Some("-TERM"), Some("-KILL"), None] {
        converse(folder.path(), &[], &messages, signal);
    }
    let ran = judge(folder.path(), &["--strict"]);
    assert_eq!((ran.status, ran.rules(Outcome::Advice)), (0, BTreeSet::new()), "{}", ran.text);
    assert!(ran.report.runs[0].messages_sent > 2 * messages.len() as u64);
}

#[test]
fn each_side_is_blamed_for_its_own_fault() {
    let folder = tempfile::tempdir().unwrap();
    let messages = [request(1, "tools/call", json!({"name": 5})), request(2, "no/such-method", json!({}))];
    converse(folder.path(), &["--fault", "robustness/no-crash:unknown-method"], &messages, Some("none"));
    let ran = judge(folder.path(), &[]);
    assert_eq!(ran.rules(Outcome::Fail), BTreeSet::from(["robustness/no-crash"]), "{}", ran.text);
    assert!(
        ran.rules(Outcome::Warn).contains("client/valid-messages") && ran.text.contains("/params/name"),
        "{}",
        ran.text
    );
    let ran = judge(folder.path(), &["--only", "client/valid-messages"]);
    assert_eq!(ran.rules(Outcome::NotApplicable), BTreeSet::from(["client/valid-messages"]), "{}", ran.text);
}

#[test]
fn a_line_that_was_cut_short_costs_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    converse(folder.path(), &[], &[], None);
    let file = std::fs::File::options().write(true).open(folder.path().join(FILE)).unwrap();
    file.set_len(file.metadata().unwrap().len() - 20).unwrap();
    converse(folder.path(), &["--fault", "stdio/stdout-only-messages"], &[], None);
    let ran = judge(folder.path(), &[]);
    assert_eq!(ran.rules(Outcome::Advice), BTreeSet::from(["stdio/stdout-only-messages"]), "{}", ran.text);
    assert_eq!(ran.report.runs[0].notes, ["lines of the recording were cut short or damaged: 1"]);
}

#[test]
fn a_subscription_outlasts_the_ledger() {
    let folder = tempfile::tempdir().unwrap();
    let mut messages = vec![request(1, "resources/subscribe", json!({"uri": "orders://tickets/T-501"}))];
    messages.extend((2..4200).map(|id| request(id, "ping", json!({}))));
    messages.push(call(1, "add_ticket_note", json!({"ticket_id": "T-501", "note": "late"})));
    converse(folder.path(), &[], &messages, None);
    let ran = judge(folder.path(), &["--strict"]);
    assert!(ran.status == 0 && ran.text.contains("too long"), "{}", ran.text);
}

#[test]
fn a_recording_becomes_a_scenario_that_notices_a_change() {
    let folder = tempfile::tempdir().unwrap();
    let note = json!({"ticket_id": "T-501", "note": "yes: ${price} \u{1b} \u{1f600}"});
    let calls = [
        call(1, "add_ticket_note", note),
        call(2, "get_ticket", json!({"ticket_id": "no"})),
        call(3, "find_orders", json!({})),
    ];
    converse(folder.path(), &[], &calls, None);
    assert_eq!(judge(folder.path(), &["--scenario", "calls.yaml"]).status, 0);
    let run = |flags: &[&str]| {
        assay_in(folder.path(), "run", &[&["--case", "calls.yaml", "--", PROGRAM, "serve"], flags].concat())
    };
    let same = run(&[]);
    assert_eq!((same.status, same.report.runs[0].tools_called.len()), (0, 3), "{}", same.text);
    assert!(run(&["--fault", "advice/own-output-accepted"]).rules(Outcome::Fail).contains("case/expectation"));
}

#[test]
fn other_files_are_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    for (content, cause) in [("", "not a recording"), ("{\"format\":2}\n", "upgrade"), ("my notes", "not a recording")]
    {
        std::fs::write(folder.path().join(FILE), content).unwrap();
        let ran = judge(folder.path(), &[]);
        assert!(ran.status == 2 && ran.text.contains(cause), "{}", ran.text);
    }
    assert_eq!(pipe(&mut recorder(folder.path(), &["cat"]), b"").status.code(), Some(2));
    assert_eq!(std::fs::read_to_string(folder.path().join(FILE)).unwrap(), "my notes");
}

fn post(proxy: &Proxy, headers: &str, message: &Value) -> String {
    String::from_utf8(post_for_bytes(proxy, headers, message)).unwrap()
}

fn post_for_bytes(proxy: &Proxy, headers: &str, message: &Value) -> Vec<u8> {
    let mut socket = TcpStream::connect(proxy.url.split('/').nth(2).unwrap()).unwrap();
    let (body, mut response) = (message.to_string(), Vec::new());
    let usual = "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\nConnection: close";
    let request = format!("POST /mcp HTTP/1.1\r\n{usual}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    socket.write_all(request.as_bytes()).unwrap();
    socket.read_to_end(&mut response).unwrap();
    response
}

#[test]
fn many_http_sessions_are_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    let proxy = Proxy::start(&folder.path().join(FILE), &reference("http", &[]));
    assert!(post(&proxy, "Host: rebound.invalid", &initialize()).starts_with("HTTP/1.1 403"));
    let host = "Host: localhost\r\nAuthorization: Bearer a-token-of-ours";
    for _ in 0..200 {
        let greetings = [(); 2].map(|()| post(&proxy, host, &initialize()));
        for greeting in greetings {
            let session = greeting.lines().find(|line| line.starts_with("mcp-session-id")).unwrap();
            let headers = format!("{host}\r\n{session}\r\nMCP-Protocol-Version: 2025-11-25");
            assert!(post(&proxy, &headers, &request(0, "ping", json!({}))).contains("result"));
        }
    }
    drop(proxy);
    let ran = judge(folder.path(), &["--strict"]);
    assert_eq!((ran.status, ran.report.runs[0].messages_sent), (0, 800), "{}", ran.text);
    assert!(!std::fs::read_to_string(folder.path().join(FILE)).unwrap().contains("a-token-of-ours"));
}

#[test]
fn the_older_http_transport_is_followed() {
    let folder = tempfile::tempdir().unwrap();
    let proxy = Proxy::start(&folder.path().join(FILE), &reference("sse", &[]));
    assert_eq!(assay_in(folder.path(), "snapshot", &["--update", &proxy.url]).status, 0);
    drop(proxy);
    let ran = judge(folder.path(), &["--strict"]);
    assert_eq!((ran.status, ran.report.runs.len(), &*ran.report.runs[0].transport), (0, 1, "sse"), "{}", ran.text);
}

#[test]
fn what_follows_a_second_handshake_is_judged() {
    for revision in ["2025-11-25", "2025-06-18"] {
        let (folder, mut again) = (tempfile::tempdir().unwrap(), initialize());
        again["params"]["protocolVersion"] = revision.into();
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        let messages =
            [again, ready, request(1, "tools/list", json!({})), call(1, "get_ticket", json!({"ticket_id": "no"}))];
        converse(folder.path(), &["--fault", "advice/no-stack-traces"], &messages, None);
        let ran = judge(folder.path(), &[]);
        let expected = BTreeSet::from(["advice/no-stack-traces", "client/valid-messages"]);
        assert_eq!(ran.rules(Outcome::Advice), expected, "{}", ran.text);
        let has_trace = |run: &&Run| run.results.iter().any(|it| it.outcome == Outcome::Advice);
        assert_eq!(ran.report.runs.iter().find(has_trace).unwrap().revision, revision);
    }
}

/// Answers one request with these bytes, and gives the request as it came.
fn serve_once(response: Vec<u8>) -> (String, std::thread::JoinHandle<String>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let server = std::thread::spawn(move || {
        let (mut socket, mut request) = (listener.accept().unwrap().0, Vec::new());
        while !request.ends_with(initialize().to_string().as_bytes()) {
            let mut chunk = [0; 4096];
            let length = socket.read(&mut chunk).unwrap();
            request.extend_from_slice(&chunk[..length]);
        }
        socket.write_all(&response).unwrap();
        String::from_utf8(request).unwrap()
    });
    (address, server)
}

#[test]
fn headers_and_compressed_bodies_pass_unchanged() {
    let result =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "zipped", "version": "1"}});
    let reply = json!({"jsonrpc": "2.0", "id": 0, "result": result}).to_string();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(reply.as_bytes()).unwrap();
    // One stored block, and the empty last one.
    let stored = u32::try_from((reply.len() - 1) << 4 | 1 << 20).unwrap().to_le_bytes();
    let brotli = [&stored[..3], reply.as_bytes(), &[3]].concat();
    for (coding, body, status) in [("gzip", gzip.finish().unwrap(), 0), ("br", brotli, 0), ("other", vec![1, 2], 3)] {
        let head = format!("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Encoding: {coding}\r\n\r\n");
        let (address, server) = serve_once([head.as_bytes(), &body].concat());
        let folder = tempfile::tempdir().unwrap();
        let proxy = Proxy::start(&folder.path().join(FILE), &[format!("http://{address}/mcp")]);
        let response =
            post_for_bytes(&proxy, "Host: localhost\r\nAccept-Encoding: gzip, br\r\nX-Own: kept", &initialize());
        drop(proxy);
        assert!(response.windows(body.len()).any(|window| window == body));
        let (request, length) = (server.join().unwrap(), initialize().to_string().len());
        let expected = format!(
            "Accept: application/json, text/event-stream|Content-Type: application/json|Accept-Encoding: gzip, br|\
             X-Own: kept|Content-Length: {length}|Host: {address}"
        );
        let headers = request.lines().skip(1).take_while(|line| !line.is_empty());
        assert_eq!(BTreeSet::from_iter(headers), expected.split('|').collect());
        let ran = judge(folder.path(), &[]);
        assert_eq!((ran.status, ran.text.contains("could not be decoded")), (status, status == 3), "{}", ran.text);
    }
}

#[test]
fn our_own_probes_raise_no_alarm_against_the_server() {
    for (variant, revision) in [("split-writes", "2026-07-28"), ("legacy-only", "2026-07-28,2025-11-25")] {
        let folder = tempfile::tempdir().unwrap();
        let options = ["--revision", revision, "--deny-tool", "*_orders", "--deny-resource", "*", "--"];
        let target = [PROGRAM, "record", "--out", FILE, "--", PROGRAM, "serve", "--variant", variant];
        assay_in(folder.path(), "check", &[&options[..], &target].concat());
        let ran = judge(folder.path(), &["--skip", "client/*"]);
        assert_eq!((ran.status, ran.rules(Outcome::Advice)), (0, BTreeSet::new()), "{}", ran.text);
    }
}
