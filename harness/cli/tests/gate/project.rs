//! A folder in which commands are run one after another.

use std::process::Command;

use crate::support::PROGRAM;

pub struct Project {
    folder: tempfile::TempDir,
    pub env: Vec<(&'static str, &'static str)>,
}

impl Project {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), env: Vec::new() }
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.path().join(name).exists()
    }

    /// Runs a command line, in which `SERVE` is the reference server, and checks its exit status and
    /// what it says. Returns all that it printed, with each run of white space as one space.
    #[track_caller]
    pub fn run(&self, line: &str, status: i32, phrases: &[&str]) -> String {
        let words = shell_words::split(&line.replace("SERVE", &shell_words::join([PROGRAM, "serve"]))).unwrap();
        let mut command = Command::new(PROGRAM);
        command.current_dir(&self.folder).args(words).env_remove("GITHUB_ACTIONS").envs(self.env.iter().copied());
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}\n{text}");
        let flowing = Vec::from_iter(text.split_whitespace()).join(" ");
        for phrase in phrases {
            assert!(flowing.contains(phrase), "{line}\ndid not say {phrase:?}:\n{text}");
        }
        flowing
    }
}
