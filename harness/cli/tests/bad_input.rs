//! A target that cannot be tested gives one clear message and exit status 3.

mod support;

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use support::{Ran, check, free_port, reference, with};

#[track_caller]
fn assert_one_message(ran: &Ran, status: i32, parts: &[&str]) {
    assert_eq!(ran.status, status, "{}", ran.text);
    assert!(
        ran.report.runs.is_empty() && ran.report.errors.len() <= 1 && ran.text.lines().count() < 12,
        "{}",
        ran.text
    );
    assert!(parts.iter().all(|part| ran.text.contains(part)), "{}", ran.text);
}

/// A web server that gives every request the same response.
fn web_server(status: &'static str, headers: &'static str, body: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(stream.try_clone().unwrap());
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).count();
            let _ = write!(
                stream,
                "HTTP/1.1 {status}\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
            // Closing with the request's body unread would reset the connection.
            let _ = std::io::copy(&mut reader, &mut std::io::sink());
        }
    });
    url
}

#[test]
fn a_missing_program() {
    assert_one_message(&check(&["--", "no-such-program"]), 3, &["no-such-program", "no such program"]);
    assert_one_message(&check(&["--", "node server.js"]), 3, &["separate words"]);
}

#[cfg(unix)]
#[test]
fn a_server_that_exits_at_start() {
    let command = ["--", "sh", "-c", "echo 'API_KEY is not set' >&2; exit 7"];
    assert_one_message(&check(&command), 3, &["exit status 7", "API_KEY is not set", "--env"]);
    let url = format!("http://127.0.0.1:{}/mcp", free_port());
    assert_one_message(
        &check(&[&[url.as_str()][..], &command].concat()),
        3,
        &["before it listened", "API_KEY is not set"],
    );
}

#[cfg(unix)]
#[test]
fn a_program_that_is_no_server() {
    let ran = check(&["--start-timeout", "300ms", "--", "sh", "-c", "echo Listening on port 80; sleep 9"]);
    assert_one_message(&ran, 3, &["without answering", "Listening on port 80", "--start-timeout"]);
}

#[test]
fn a_refused_connection() {
    assert_one_message(&check(&[format!("http://127.0.0.1:{}/mcp", free_port())]), 3, &["cannot connect", "refused"]);
}

#[test]
fn an_html_page() {
    assert_one_message(
        &check(&[web_server("200 OK", "Content-Type: text/html\r\n", "<html></html>")]),
        3,
        &["HTML page"],
    );
}

#[test]
fn a_wrong_path() {
    assert_one_message(&check(&[web_server("404 Not Found", "", "")]), 3, &["404", "check its path"]);
}

#[test]
fn a_401() {
    // The challenge itself is judged, so there is a run; all behind it is one message.
    let ran = check(&[web_server("401 Unauthorized", "", "")]);
    assert_eq!((ran.status, ran.report.errors.len()), (3, 1), "{}", ran.text);
    assert!(["401", "--header"].iter().all(|part| ran.report.errors[0].message.contains(part)), "{}", ran.text);
    assert_eq!(Vec::from_iter(ran.rules(mcp_assay_reports::Outcome::Advice)), ["auth/http-follows-spec"]);
}

#[test]
fn a_redirect_to_another_origin_is_not_followed() {
    let url = web_server("307 Temporary Redirect", "Location: http://elsewhere.invalid/mcp\r\n", "");
    assert_one_message(&check(&[url]), 3, &["redirects to http://elsewhere.invalid/mcp"]);
}

#[test]
fn a_revision_that_the_server_does_not_speak() {
    for (revision, variant) in [("2026-07-28", "legacy-only"), ("2025-06-18", "modern-only")] {
        let ran = check(&with(&["--revision", revision], reference("stdio", &["--variant", variant])));
        assert_one_message(&ran, 3, &[&format!("does not speak {revision}")]);
    }
}

#[test]
fn wrong_usage() {
    assert_one_message(&check(&[] as &[&str]), 2, &["nothing to test"]);
    assert_one_message(&check(&["server.js"]), 2, &["a command goes after `--`"]);
    assert_one_message(&check(&["--demo", "--only", "no/such"]), 2, &["matches no rule"]);
    assert_one_message(&check(&["--demo", "--revision", "2025"]), 2, &["2025-11-25"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_or_a_closed_pipe_costs_no_other_output() {
    use std::process::{Command, Stdio};
    let closed_pipe = std::io::pipe().unwrap().1;
    let full_disk = || std::fs::File::create("/dev/full").unwrap();
    for (stdout, html, complaint) in [
        (Stdio::from(closed_pipe), "page.html", "cannot write to stdout: Broken pipe"),
        (full_disk().into(), "page.html", "cannot write to stdout: No space left"),
        (Stdio::null(), "/dev/full", "cannot write /dev/full: No space left"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(support::PROGRAM);
        command.current_dir(&folder).args(["inspect", "--demo", "--html", html, "--json", "report.json"]);
        let output = command.stdout(stdout).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(complaint), "{stderr}");
        mcp_assay_reports::read(&std::fs::read_to_string(folder.path().join("report.json")).unwrap()).unwrap();
    }
}
