//! Runs `record` for a URL.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use super::PROGRAM;

/// Dropping it stops the recorder, as Ctrl-C would.
pub struct Proxy {
    recorder: Child,
    pub url: String,
}

impl Proxy {
    pub fn start(file: &Path, target: &[String]) -> Self {
        let mut command = Command::new(PROGRAM);
        let mut recorder =
            command.args(["record", "--out"]).arg(file).args(target).stderr(Stdio::piped()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(recorder.stderr.take().unwrap()).read_line(&mut greeting).unwrap();
        let url = greeting.split(' ').find(|word| word.starts_with("http://")).expect(&greeting).to_owned();
        Self { recorder, url }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        Command::new("kill").arg(self.recorder.id().to_string()).status().unwrap();
        self.recorder.wait().unwrap();
    }
}
