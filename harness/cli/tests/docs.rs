//! The `mcp-assay` commands in the manual work as shown.
//!
//! Every one is parsed. Those in `sh` blocks are also run, in order and in one folder for each page, with
//! the reference server in the place of the reader's own.

mod support;

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

use clap::{Parser, error::ErrorKind};
use libtest_mimic::{Arguments, Failed, Trial};
use mcp_assay_core::protocol::meta;
use mcp_assay_spec::Revision;
use pulldown_cmark::{CodeBlockKind, Event, Tag};
use serde_json::json;
use support::{PROGRAM, free_port, reference, repository};

const NAME: &str = "mcp-assay";
/// The server has this fault on pages that replay a finding of the fuzzer's.
const FAULT: &str = "robustness/no-internal-error";

type Words = Vec<String>;

fn main() {
    let in_docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "CONTRIBUTING.md", "fixtures/sdk/README.md"].map(|name| repository().join(name));
    let pages = in_docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain(others);
    let trials = Vec::from_iter(pages.map(|path| {
        let name = path.strip_prefix(repository()).unwrap().display().to_string();
        Trial::test(name, move || follow(&fs::read_to_string(path)?))
    }));
    let mut arguments = Arguments::from_args();
    // Most of a run is waiting.
    arguments.test_threads.get_or_insert(trials.len());
    libtest_mimic::run(&arguments, trials).exit();
}

fn follow(page: &str) -> Result<(), Failed> {
    let mut reader = Reader::new(page.contains("mcp-assay fuzz") && page.contains("mcp-assay run --case f"));
    let mut language = None;
    for event in pulldown_cmark::Parser::new(page) {
        match (event, language.as_deref()) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))), _) => language = Some(name),
            (Event::End(_), _) => language = None,
            (Event::Text(block), Some("yaml")) => reader.last_yaml = block.to_string(),
            (Event::Text(block), Some("sh")) => {
                block.replace("\\\n", "").lines().try_for_each(|line| reader.enter(line))?;
            }
            (Event::Text(block), Some(_)) => {
                let reruns = block.lines().filter_map(|line| line.trim().strip_prefix("rerun "));
                reruns.flat_map(commands).try_for_each(|words| parse(&words))?;
            }
            (Event::Code(span), _) if span.starts_with("mcp-assay ") => {
                let mut words = commands(&span.replace("TARGET", "--demo")).remove(0);
                // It only names a command, which may need more words.
                words.extend((words.len() == 2).then(|| "--help".to_owned()));
                parse(&words)?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// The simple commands of a shell's line, without redirections.
fn commands(line: &str) -> Vec<Words> {
    let words = shell_words::split(line).unwrap_or_else(|error| panic!("{line}: {error}"));
    let simple = words.split(|word| ["&&", "||", "|"].contains(&word.as_str()));
    let bare = simple.map(|words| words.iter().take_while(|word| !word.starts_with(['>', '<'])).cloned().collect());
    bare.collect()
}

/// Also parses the server's command, if that is ours.
fn parse(words: &[String]) -> Result<(), Failed> {
    match mcp_assay::Cli::try_parse_from(words) {
        Err(error) if ![ErrorKind::DisplayHelp, ErrorKind::DisplayVersion].contains(&error.kind()) => {
            Err(format!("`{}`\n{error}", words.join(" ")).into())
        }
        _ if is_ours(split_target(words).1) => parse(split_target(words).1),
        _ => Ok(()),
    }
}

fn is_ours(command: &[String]) -> bool {
    command.first().is_some_and(|program| program == NAME)
}

/// The words before `--`, and the server's command after it.
fn split_target(words: &[String]) -> (&[String], &[String]) {
    words.iter().position(|word| word == "--").map_or((words, &[]), |at| (&words[..at], &words[at + 1..]))
}

/// Takes an option out, and gives its value.
fn take(words: &mut Words, option: &str) -> Option<String> {
    let at = words.iter().position(|word| word == option)?;
    words.drain(at..at + 2).next_back()
}

/// Someone who types a page's commands into an empty folder.
struct Reader {
    home: tempfile::TempDir,
    server_flags: &'static [&'static str],
    /// What they would save as the file of a case.
    last_yaml: String,
}

impl Reader {
    fn new(needs_a_finding: bool) -> Self {
        let home = tempfile::tempdir().unwrap();
        // What a host would send to `serve` or `record`.
        let meta = json!({meta::VERSION: Revision::NEWEST, meta::CAPABILITIES: {}});
        let params = json!({"name": "find_orders", "arguments": {}, "_meta": meta});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        fs::write(home.path().join("stdin"), format!("{call}\n")).unwrap();
        Self { home, server_flags: if needs_a_finding { &["--fault", FAULT] } else { &[] }, last_yaml: String::new() }
    }

    fn enter(&self, line: &str) -> Result<(), Failed> {
        let mut folder = self.home.path().to_owned();
        for words in commands(line) {
            match &words[..] {
                [cd, path] if cd == "cd" => folder = repository().join(path),
                _ if is_ours(&words) => {
                    parse(&words)?;
                    self.adapt(&words, &folder).map_or(Ok(()), |adapted| self.run(&adapted, &folder, line))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The arguments for a short run that reaches only the reference server and our folder, if there are such.
    fn adapt(&self, words: &[String], folder: &Path) -> Option<Words> {
        let (options, server) = split_target(&words[1..]);
        let at_home = |word: &String| word.trim_start_matches("/tmp/").trim_start_matches("~/").to_owned();
        let mut options = Vec::from_iter(options.iter().map(at_home));
        let url = options.iter().position(|word| word.contains("://")).map(|at| options.remove(at));
        if options.iter().any(|word| word.contains("://") || word.starts_with('/') || word == "--listen") {
            return None;
        }
        self.provide_files(&options, folder);
        match options[0].as_str() {
            "serve" => drop(take(&mut options, "--http")),
            "fuzz" => shorten_fuzzing(&mut options),
            // One that names our server or some rules is shown for what its tools do.
            "check" if !is_ours(server) && !options.contains(&"--only".to_owned()) => shorten_checking(&mut options),
            "login" => return None,
            _ => {}
        }
        let target = match url {
            Some(url) if !url.starts_with("http://localhost:") && !url.starts_with("http://127.0.0.1:") => return None,
            _ if is_ours(server) => {
                let program = ["--".to_owned(), PROGRAM.to_owned()];
                let all = options.into_iter().chain(url).chain(program).chain(server[1..].iter().cloned());
                return Some(with_free_ports(all.collect()));
            }
            Some(_) => reference("http", self.server_flags),
            None if server.is_empty() => Vec::new(),
            None => reference("stdio", self.server_flags),
        };
        Some([options, target].concat())
    }

    fn provide_files(&self, options: &[String], folder: &Path) {
        let server = json!({"command": PROGRAM, "args": ["serve"]});
        for pair in options.windows(2) {
            let path = folder.join(&pair[1]);
            let text = match pair[0].as_str() {
                "--servers" => json!({"mcpServers": {"orders": server, "returns": server}}).to_string(),
                "--case" if pair[1].ends_with(".yaml") && !path.exists() => self.last_yaml.clone(),
                _ => continue,
            };
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
    }

    fn run(&self, arguments: &[String], folder: &Path, line: &str) -> Result<(), Failed> {
        let mut command = Command::new(PROGRAM);
        command.args(arguments).current_dir(folder).env("XDG_STATE_HOME", self.home.path());
        let output = command.stdin(File::open(self.home.path().join("stdin"))?).output()?;
        // Findings are what some commands are shown for. Wrong usage and an untested server never are.
        if matches!(output.status.code(), Some(0 | 1)) {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Err(format!("`{line}`, run with {arguments:?}, ended with {}\n{said}", output.status).into())
    }
}

fn shorten_checking(options: &mut Words) {
    take(options, "--revision");
    options.extend(["--revision", "2025-06-18", "--deny-tool", "*"].map(str::to_owned));
}

fn shorten_fuzzing(options: &mut Words) {
    for (option, value) in [("--iterations", "100"), ("--jobs", "1"), ("--seed", "1"), ("--shrink-time", "200ms")] {
        take(options, option);
        options.extend([option, value].map(str::to_owned));
    }
    take(options, "--time");
}

fn with_free_ports(mut words: Words) -> Words {
    let opened = words.windows(2).filter(|pair| ["--http", "--test-issuer"].contains(&pair[0].as_str()));
    for shown in Vec::from_iter(opened.map(|pair| pair[1].clone())) {
        let free = free_port().to_string();
        for word in &mut words {
            *word = if *word == shown { free.clone() } else { word.replace(&format!(":{shown}"), &format!(":{free}")) };
        }
    }
    words
}
