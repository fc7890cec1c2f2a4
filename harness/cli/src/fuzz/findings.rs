//! What has been suspected and found, once for each cause, and the files that show it.

use std::{
    cell::{Ref, RefCell},
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use mcp_assay_core::{
    Alarm,
    case::{self, Case, to_yaml},
    event::Transport,
    session::Script,
};
use mcp_assay_reports::{Direction, Outcome};
use mcp_assay_spec::Revision;

use super::{
    bench::Shown,
    suspect::{Sign, Suspect},
};
use crate::{files, settings::Settings};

/// One cause in an SDK shows on every tool, and each trial costs a process.
const SUBJECTS_PER_FAILURE: usize = 10;
const SUBJECTS_PER_WARNING: usize = 2;
/// So does one cause that lies in an id or a header.
const SUBJECTS_PER_EPISODE: usize = 2;
/// How often the same thing is looked into when that confirms nothing.
const MAX_TRIES: usize = 3;
const MAX_NAME_BYTES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The run was interrupted before it could be tried again.
    Unconfirmed,
    /// It did not happen again on a fresh server.
    Flaky,
    /// It ended a server that we cannot restart.
    Fatal,
    Confirmed,
}

pub struct Found {
    pub revision: Revision,
    pub alarm: Alarm,
    pub standing: Standing,
    /// The case, or why it could not be written.
    pub file: Result<PathBuf, String>,
}

/// How the suspicions of one sign and label have fared.
#[derive(Default)]
struct Record {
    tries: usize,
    is_open: bool,
    is_explained: bool,
}

pub struct Findings {
    settings: Rc<Settings>,
    folder: PathBuf,
    found: RefCell<Vec<Found>>,
    /// The cases that this run has made, which alone are its to replace or remove.
    created: RefCell<HashSet<PathBuf>>,
    records: RefCell<HashMap<(bool, Rc<str>), Record>>,
    /// The rule and outcome of each breach that has had a trial, with the kind of episode that drew it.
    admitted: RefCell<Vec<(&'static str, Outcome, Rc<str>)>>,
    /// Breaches that wait for their trial, each with the steps that led to it.
    waiting: RefCell<Vec<(Revision, Alarm, Script)>>,
}

fn key(suspect: &Suspect) -> (bool, Rc<str>) {
    (suspect.sign == Sign::Death, suspect.label.clone())
}

impl Findings {
    pub fn new(settings: Rc<Settings>, folder: PathBuf) -> Self {
        let (found, created, records, admitted, waiting) = Default::default();
        Self { settings, folder, found, created, records, admitted, waiting }
    }

    pub fn all(&self) -> Ref<'_, Vec<Found>> {
        self.found.borrow()
    }

    /// Whether a suspect is new enough to be worth a trial, which it then has to get.
    pub fn admit(&self, suspect: &Suspect) -> bool {
        if let Some(alarm) = suspect.alarm.as_ref().filter(|_| suspect.sign == Sign::Breach) {
            let mut admitted = self.admitted.borrow_mut();
            let label = suspect.culprit.as_ref().map(|it| it.label.clone()).unwrap_or_default();
            let alike =
                || admitted.iter().filter(|(rule, outcome, _)| (*rule, *outcome) == (alarm.rule, alarm.outcome));
            let most = if alarm.outcome == Outcome::Fail { SUBJECTS_PER_FAILURE } else { SUBJECTS_PER_WARNING };
            let has_room = alike().count() < most && alike().filter(|it| it.2 == label).count() < SUBJECTS_PER_EPISODE;
            if has_room {
                admitted.push((alarm.rule, alarm.outcome, label));
                self.waiting.borrow_mut().push((suspect.revision, alarm.clone(), suspect.transcript()));
            }
            return has_room;
        }
        let is_known = |seen: &Alarm| {
            self.all().iter().any(|it| it.standing == Standing::Confirmed && died_alike(&it.alarm, seen))
        };
        if suspect.alarm.as_ref().is_some_and(is_known) {
            return false;
        }
        let mut records = self.records.borrow_mut();
        let record = records.entry(key(suspect)).or_default();
        let is_new = !record.is_open && !record.is_explained && record.tries < MAX_TRIES;
        (record.tries, record.is_open) = (record.tries + usize::from(is_new), record.is_open || is_new);
        is_new
    }

    /// Whether the same silence came to nothing on the bench.
    pub fn was_only_slow(&self, suspect: &Suspect) -> bool {
        self.records.borrow().get(&key(suspect)).is_some_and(|it| !it.is_open && !it.is_explained)
    }

    /// Saves a confirmed finding, and says whether its cause is new.
    pub fn record(&self, suspect: &Suspect, transport: Transport, shown: &Shown) -> bool {
        self.close(suspect, true);
        self.save(suspect.revision, transport, &shown.alarm, Standing::Confirmed, &shown.script, Some(&shown.shell))
    }

    /// Puts the shrunk finding in the place of the one that it came from.
    pub fn replace(&self, suspect: &Suspect, transport: Transport, old: &Shown, new: &Shown) {
        let is_old = |it: &mut Found| it.alarm.cause() == old.alarm.cause() && it.alarm.outcome == old.alarm.outcome;
        let files: Vec<_> = self.found.borrow_mut().extract_if(.., is_old).filter_map(|it| it.file.ok()).collect();
        self.record(suspect, transport, new);
        for file in files.iter().filter(|file| !self.all().iter().any(|it| it.file.as_ref() == Ok(file))) {
            if self.created.borrow_mut().remove(file) {
                let _ = [file.clone(), file.with_extension("sh")].map(std::fs::remove_file);
            }
        }
    }

    /// For what was seen only once. A silence alone is no evidence, unless the server stayed away.
    pub fn record_unrepeated(&self, suspect: &Suspect, transport: Transport, standing: Standing) {
        self.close(suspect, false);
        let is_evident = |it: &&Alarm| {
            !(it.needs_confirming || it.is_silence) || suspect.sign == Sign::Death || standing == Standing::Fatal
        };
        if let Some(alarm) = suspect.alarm.as_ref().filter(is_evident) {
            self.save(suspect.revision, transport, alarm, standing, &suspect.transcript(), None);
        }
    }

    /// Saves the breaches that never had their trial.
    pub fn record_waiting(&self, transport: Transport) {
        for (revision, alarm, script) in self.waiting.take().iter().filter(|(_, alarm, _)| !alarm.needs_confirming) {
            self.save(*revision, transport, alarm, Standing::Unconfirmed, script, None);
        }
    }

    fn close(&self, suspect: &Suspect, is_explained: bool) {
        let is_own = |other: &Alarm| {
            suspect.alarm.as_ref().is_some_and(|it| it.cause() == other.cause() && it.outcome == other.outcome)
        };
        self.waiting.borrow_mut().retain(|(_, alarm, _)| !is_own(alarm));
        if let Some(record) = self.records.borrow_mut().get_mut(&key(suspect)).filter(|_| suspect.sign != Sign::Breach)
        {
            (record.is_open, record.is_explained) = (false, record.is_explained || is_explained);
        }
    }

    fn save(
        &self,
        revision: Revision,
        transport: Transport,
        alarm: &Alarm,
        standing: Standing,
        script: &Script,
        shell: Option<&str>,
    ) -> bool {
        let rank = |standing, alarm: &Alarm| (standing != Standing::Confirmed, alarm.outcome);
        let mut found = self.found.borrow_mut();
        let is_alike = |other: &Alarm| other.cause() == alarm.cause() || died_alike(other, alarm);
        if found.iter().any(|it| is_alike(&it.alarm) && rank(it.standing, &it.alarm) <= rank(standing, alarm)) {
            return false;
        }
        found.retain(|it| it.alarm.cause() != alarm.cause());
        let stem = slug(alarm);
        let file =
            |count| self.folder.join(if count == 1 { format!("{stem}.yaml") } else { format!("{stem}-{count}.yaml") });
        let about = format!("{}, {}: {}", alarm.rule, alarm.subject, alarm.finding.actual);
        let text = to_yaml(&script.cases(&stem, &about, revision, transport), &self.settings.secrets);
        let mut created = self.created.borrow_mut();
        let is_free = |path: &PathBuf| {
            !found.iter().any(|it| it.file.as_ref() == Ok(path))
                && (!path.exists() || created.contains(path) || holds_same_input(path, &text))
        };
        let path = (1..).map(file).find(is_free).unwrap_or_default();
        created.extend((!path.exists()).then(|| path.clone()));
        let written = files::write(&path, &text)
            .and_then(|()| shell.map_or(Ok(()), |it| files::write(&path.with_extension("sh"), it)));
        found.push(Found {
            revision,
            alarm: alarm.clone(),
            standing,
            file: written.map(|()| path).map_err(|error| error.0),
        });
        true
    }
}

/// Whether an earlier run has saved this very finding there.
fn holds_same_input(path: &Path, text: &str) -> bool {
    let input = |case: &Case| serde_json::to_value((&case.when, case.session, &case.steps)).ok();
    let (Ok(old), Ok(new)) = (files::read_cases(path), case::parse(text)) else { return false };
    old.iter().map(|case| input(case)).eq(new.iter().map(input))
}

/// The same last words mean the same cause, whichever request was blamed.
fn died_alike(a: &Alarm, b: &Alarm) -> bool {
    fn last_words(alarm: &Alarm) -> Option<&str> {
        let stderr = alarm.finding.evidence.iter().find(|it| it.direction == Direction::Stderr);
        // One line may be no more than the server's greeting.
        stderr.map(|it| it.text.as_str()).filter(|text| alarm.rule == "robustness/no-crash" && text.lines().count() > 2)
    }
    last_words(a).is_some_and(|words| last_words(b) == Some(words))
}

/// A file's name, of letters, digits and hyphens whatever the server has called its tools.
fn slug(alarm: &Alarm) -> String {
    let (rule, subject) = alarm.cause();
    let text = format!("{rule} {subject}").to_ascii_lowercase();
    let words: Vec<_> = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(MAX_NAME_BYTES).collect()
}
