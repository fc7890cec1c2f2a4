//! Writes the recording on a thread of its own, so that masking and the disk delay no message.

use std::{
    fs::{File, OpenOptions},
    io::{self, Read, Write},
    path::Path,
    sync::mpsc::{self, Receiver, SyncSender},
    thread::{self, JoinHandle},
    time::{Instant, SystemTime},
};

use mcp_assay_core::{
    Secrets,
    recording::{PREFIX, Recorder, Seen},
};

use super::inflate::Inflater;
use crate::{console, error::UsageError, files, platform::open_private};

/// With this many pieces unwritten, the traffic waits for the disk.
const BACKLOG: usize = 256;

#[derive(Clone)]
pub struct JournalWriter(SyncSender<(Instant, Seen)>);

impl JournalWriter {
    /// To be called before the bytes are passed on, so that no reply is written before its request.
    pub fn note(&self, seen: Seen) {
        let _ = self.0.send((Instant::now(), seen));
    }
}

pub struct Journal {
    pub writer: JournalWriter,
    thread: JoinHandle<()>,
}

impl Journal {
    /// Appends, since a host starts its server again and again, and at times twice at once.
    pub fn open(path: &Path, target_words: Vec<String>) -> Result<Self, UsageError> {
        let file = open_recording(path).map_err(|error| files::problem(path, error))?;
        let (sender, queue) = mpsc::sync_channel(BACKLOG);
        let (path, opened) = (path.to_owned(), Instant::now());
        let thread = thread::spawn(move || {
            if let Err(error) = write(file, &queue, opened, secrets(&target_words)) {
                console::complain(&format!("{}: {error}; traffic goes on, but is not recorded", path.display()));
            }
        });
        Ok(Self { writer: JournalWriter(sender), thread })
    }

    /// `last` is [`Seen::Exited`] or [`Seen::Stopped`].
    pub fn close(self, last: Seen) {
        self.writer.note(last);
        let _ = self.thread.join();
    }
}

fn open_recording(path: &Path) -> io::Result<File> {
    if console::is_stdout(path) {
        return Err(io::Error::other("a recording goes to a file"));
    }
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(PREFIX.len() as u64).read_to_end(&mut start)?;
    }
    if !PREFIX.starts_with(&start) {
        return Err(io::Error::other("it exists and is not a recording, so it was left as it is"));
    }
    let mut file = open_private(path, OpenOptions::new().append(true))?;
    // The last recorder may have been killed in mid-line.
    file.write_all(if start.is_empty() { b"" } else { b"\n" })?;
    Ok(file)
}

/// The server gets our whole environment.
fn secrets(target_words: &[String]) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add_arguments(target_words);
    for (name, value) in std::env::vars_os() {
        secrets.add_inherited(&name.to_string_lossy(), &value.to_string_lossy());
    }
    secrets
}

fn write(mut file: File, queue: &Receiver<(Instant, Seen)>, opened: Instant, secrets: Secrets) -> io::Result<()> {
    let epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(opened.elapsed());
    // Within 53 bits, which any reader of JSON can hold.
    let id = u64::from(std::process::id()) << 20 | u64::from(epoch.subsec_micros());
    let (mut recorder, mut lines) = (Recorder::new(id, secrets), Vec::new());
    let mut inflater = Inflater::default();
    for (when, seen) in queue {
        let Some(seen) = inflater.decode(seen) else { continue };
        let is_last = matches!(seen, Seen::Exited { .. } | Seen::Stopped);
        let at = (epoch + when.duration_since(opened)).as_micros().try_into().unwrap_or(u64::MAX);
        for entry in recorder.take(at, seen) {
            serde_json::to_writer(&mut lines, &entry)?;
            lines.push(b'\n');
        }
        // One write, so that the lines of two recorders do not mix.
        file.write_all(&lines)?;
        lines.clear();
        if is_last {
            break;
        }
    }
    Ok(())
}
