//! `judge`.

use std::{
    fs::{File, OpenOptions},
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    time::Instant,
};

use mcp_assay_core::{
    recording::{CLIENT_RULE, Entry, FORMAT, Logged, PREFIX, Replay, Scenario},
    shorten,
    wire::MAX_FRAME_BYTES,
};
use mcp_assay_reports::{Offer, Report, Run, TargetError};

use super::{Status, UsageError, output};
use crate::{
    baseline::Baseline,
    console, files,
    options::{Options, RevisionChoice},
    platform::open_private,
    rerun, selection,
    settings::DEFAULT_TIMEOUT,
};

/// A frame grows when it is written as a string.
const MAX_LINE: u64 = 2 * MAX_FRAME_BYTES as u64;
const MAX_TARGETS: usize = 64;
/// The options that concern a live server.
const HIDDEN: [&str; 16] = [
    "command",
    "demo",
    "servers",
    "server",
    "shard",
    "allow_tool",
    "deny_tool",
    "deny_resource",
    "deny_prompt",
    "disruptive",
    "env",
    "header",
    "ca_cert",
    "start_timeout",
    "jobs",
    "max_stall",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Also write the recorded calls as a case for `run`
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

/// Makes the place of the target that of the recording.
pub fn adapt(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "url" => argument.value_name("FILE").help("A recording that `mcp-assay record` made").required(true),
        id => {
            let is_hidden = HIDDEN.contains(&id) || argument.get_help_heading() == Some("Signing in");
            argument.hide(is_hidden)
        }
    }
}

pub fn judge(Arguments { scenario, options }: Arguments) -> Result<Status, UsageError> {
    let Some(file) = options.url.clone().filter(|_| options.command.is_empty()) else {
        return Err(UsageError("`judge` takes the file that `record` wrote, and starts no server".to_owned()));
    };
    let (options, path, started) = (options.with_whole_config()?, Path::new(&file), Instant::now());
    selection::check(&options)?;
    Baseline::load(&options)?;
    let mut recording =
        Recording { options: &options, wants_scenario: scenario.is_some(), servers: Vec::new(), unread: 0 };
    recording.read(path).map_err(|error| files::problem(path, error))?;
    let mut report = recording.report(&file);
    report.duration_ms = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
    let status = output::report(&report, &options)?;
    scenario.map(|to| recording.write_scenario(path, &to).map_err(|error| files::problem(&to, error))).transpose()?;
    Ok(status)
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

struct Recording<'a> {
    options: &'a Options,
    wants_scenario: bool,
    /// By target. Several servers may have been recorded into one file.
    servers: Vec<(String, Replay)>,
    /// Lines that are cut short or damaged.
    unread: u64,
}

impl Recording<'_> {
    fn read(&mut self, path: &Path) -> Outcome {
        let (mut reader, mut line) = (BufReader::with_capacity(1 << 20, File::open(path)?), Vec::new());
        if !reader.fill_buf()?.starts_with(PREFIX) {
            return Err("it is not a recording; `mcp-assay record` makes one".into());
        }
        while reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0 {
            match serde_json::from_slice::<Entry>(&line) {
                Ok(entry) if entry.format == FORMAT => self.take(entry)?,
                _ if line.trim_ascii().is_empty() => {}
                _ => {
                    #[derive(serde::Deserialize)]
                    struct Versioned {
                        format: u32,
                    }
                    let versioned = serde_json::from_slice::<Versioned>(&line);
                    versioned.map_or(Ok(()), |it| files::Format::<FORMAT>::try_from(it.format).map(drop))?;
                    self.unread += 1;
                }
            }
            line.clear();
        }
        if self.servers.is_empty() { Err("it holds no session; `mcp-assay record` makes one".into()) } else { Ok(()) }
    }

    fn take(&mut self, entry: Entry) -> Outcome {
        let place = match &entry.event {
            Logged::Started { target, .. } => Some(self.place_of(target)?),
            _ => self.servers.iter().position(|(_, replay)| replay.follows(entry.recorder)),
        };
        if let Some(place) = place {
            self.servers[place].1.take(entry);
        }
        Ok(())
    }

    fn place_of(&mut self, target: &str) -> Result<usize, String> {
        if let Some(place) = self.servers.iter().position(|(own, _)| own == target) {
            return Ok(place);
        }
        if self.servers.len() == MAX_TARGETS {
            return Err(format!("it is over the limit of {MAX_TARGETS} different targets"));
        }
        let timeout = self.options.timeout.map_or(DEFAULT_TIMEOUT, |time| time.0);
        let mut replay = Replay::new(timeout, |rule| selection::selects(self.options, rule.id));
        replay.scenario = self.wants_scenario.then(Scenario::default);
        self.servers.push((target.to_owned(), replay));
        Ok(self.servers.len() - 1)
    }

    fn report(&mut self, file: &str) -> Report {
        let (format, tool_version) = (mcp_assay_reports::FORMAT, env!("CARGO_PKG_VERSION").to_owned());
        let Options { strict, revision: wanted, .. } = self.options;
        let mut report =
            Report { format, tool_version, command: "judge".to_owned(), strict: *strict, ..Report::default() };
        for (target, replay) in &mut self.servers {
            let runs = replay.finish(selection::selects(self.options, CLIENT_RULE));
            let unread = ("lines of the recording were cut short or damaged", self.unread);
            let gaps = replay.gaps.iter().map(|(what, count)| (*what, *count)).chain([unread]);
            let notes: Vec<_> =
                gaps.filter(|(_, count)| *count > 0).map(|(what, count)| format!("{what}: {count}")).collect();
            if !runs.iter().any(|(.., run)| run.accepted) {
                let cause = "the recording has no request that the server answered with a result".to_owned();
                report
                    .errors
                    .push(TargetError { target: target.clone(), message: [&[cause], &notes[..]].concat().join("\n") });
            }
            for (revision, transport, mut run) in runs {
                let is_wanted =
                    wanted.iter().any(|it| [RevisionChoice::All, RevisionChoice::One(revision)].contains(it));
                let offer = Offer {
                    target: target.clone(),
                    revision: revision.to_string(),
                    accepted: true,
                    ..Offer::default()
                };
                if !run.accepted || !(is_wanted || wanted.is_empty()) {
                    continue;
                }
                report.revisions.extend((!report.revisions.contains(&offer)).then_some(offer));
                rerun::fill(&mut run.results, |rule| rerun::of_recording(self.options, file, revision, rule));
                let about = |member: &str| shorten(run.server_info[member].as_str().unwrap_or_default(), 200);
                report.runs.push(Run {
                    target: target.clone(),
                    server_name: about("name"),
                    server_version: about("version"),
                    revision: revision.to_string(),
                    transport: transport.as_str().to_owned(),
                    messages_sent: run.sent,
                    tools_called: run.tools_called.iter().map(|name| shorten(name, 200)).collect(),
                    notes: notes.clone(),
                    results: run.results,
                    ..Run::default()
                });
            }
        }
        report
    }

    fn write_scenario(&mut self, from: &Path, to: &Path) -> Outcome {
        let [(_, Replay { scenario: Some(scenario), .. })] = &mut self.servers[..] else {
            return Err("a scenario is for one server, and the recording has several".into());
        };
        let name = format!("the calls in {}", from.file_name().unwrap_or_default().display());
        let yaml = scenario.yaml(&name).ok_or("the recording has no answered call of a tool, prompt or resource")?;
        if to.canonicalize().ok() == from.canonicalize().ok() {
            return Err("that is the recording itself".into());
        }
        open_private(to, OpenOptions::new().write(true).truncate(true))?.write_all(yaml.as_bytes())?;
        let left_out = scenario.left_out;
        console::mention(&format!(
            "{}: written; calls left out as masked, unanswered or past the limit: {left_out}",
            to.display()
        ));
        Ok(())
    }
}
