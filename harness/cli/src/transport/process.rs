//! A server's process: its start, its stderr and its end.

use std::{
    cell::{Cell, RefCell},
    ffi::OsString,
    io,
    process::Stdio,
    rc::Rc,
    time::Duration,
};

use mcp_assay_core::event::{Ending, How};
use tokio::{
    io::AsyncReadExt,
    process::{ChildStdin, ChildStdout, Command},
    sync::watch,
    task::spawn_local,
    time::timeout,
};

use crate::platform::{self, Group};

const STDERR_KEPT: usize = 16 << 10;
/// How long a server gets to end by itself after SIGTERM.
const TERMINATION_GRACE: Duration = Duration::from_millis(500);
/// A child may keep the pipes open after the server has exited.
pub const LAST_OUTPUT: Duration = Duration::from_millis(100);

pub struct Launch {
    pub argv: Vec<OsString>,
    pub env: Vec<(String, OsString)>,
    pub folder: Option<std::path::PathBuf>,
}

/// Dropping it kills its process group.
pub struct Process {
    group: Group,
    stderr: Rc<RefCell<Vec<u8>>>,
    exit: watch::Receiver<Option<How>>,
    was_stopped: Rc<Cell<bool>>,
}

impl Process {
    /// The server gets a minimal environment, as under a real host: some tools return all of theirs.
    pub fn start(launch: &Launch) -> Result<(Self, ChildStdin, ChildStdout), String> {
        let name = launch.argv[0].to_string_lossy();
        let path = launch.env.iter().rev().find(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        let found = which::which_in(
            &launch.argv[0],
            path.or(std::env::var_os("PATH")),
            launch.folder.as_deref().unwrap_or(".".as_ref()),
        );
        let mut command = Command::new(found.map_or(launch.argv[0].clone(), Into::into));
        launch.folder.as_ref().map(|folder| command.current_dir(folder));
        let inherited = platform::INHERITED_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.args(&launch.argv[1..]).env_clear().envs(inherited).envs(launch.env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let (mut child, group) = platform::spawn_group(&mut command).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if launch.argv.len() == 1 && name.contains(' ') => {
                format!("cannot start `{name}`: no such program; give the command as separate words, without quotes")
            }
            io::ErrorKind::NotFound => format!("cannot start `{name}`: no such program was found"),
            _ => format!("cannot start `{name}`: {error}"),
        })?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr_pipe) = pipes.expect("all three streams are piped");
        let stderr = Rc::default();
        let drained = spawn_local(keep_tail(stderr_pipe, Rc::clone(&stderr)));
        let (exited, exit) = watch::channel(None);
        let was_stopped = Rc::new(Cell::new(false));
        let stopped = was_stopped.clone();
        spawn_local(async move {
            let status = child.wait().await;
            stopped.set(status.as_ref().is_ok_and(|status| platform::was_stopped(*status)));
            let _ = timeout(LAST_OUTPUT, drained).await;
            let success = status.as_ref().is_ok_and(|status| status.success());
            let status =
                status.map_or_else(|error| error.to_string(), |status| status.to_string().replacen(':', "", 1));
            exited.send_replace(Some(How::Exited { success, status }));
        });
        Ok((Self { group, stderr, exit, was_stopped }, stdin, stdout))
    }

    /// Keeps a server's stdout among its last words, where that is not the channel for messages.
    pub fn drain(&self, stdout: ChildStdout) {
        spawn_local(keep_tail(stdout, self.stderr.clone()));
    }

    pub fn id(&self) -> u32 {
        self.group.id()
    }

    pub fn is_at_work(&self) -> bool {
        self.exit().is_none() && platform::is_at_work(self.id())
    }

    pub fn exit(&self) -> Option<How> {
        self.exit.borrow().clone()
    }

    /// Whether it has ended because it was told to.
    pub fn was_stopped(&self) -> bool {
        self.was_stopped.get()
    }

    pub async fn exited(&self) -> How {
        let mut exit = self.exit.clone();
        let how = exit.wait_for(Option::is_some).await.ok().and_then(|how| how.clone());
        how.unwrap_or(How::Unreachable("its process is gone".to_owned()))
    }

    pub fn ending(&self, how: How) -> Ending {
        Ending { how, stderr: String::from_utf8_lossy(&self.stderr.borrow()).into_owned() }
    }

    pub async fn stop(&self) {
        self.group.terminate();
        let _ = timeout(TERMINATION_GRACE, self.exited()).await;
        self.group.kill();
        let _ = timeout(TERMINATION_GRACE, self.exited()).await;
    }
}

async fn keep_tail(mut pipe: impl AsyncReadExt + Unpin, tail: Rc<RefCell<Vec<u8>>>) {
    let mut chunk = vec![0; 4 * STDERR_KEPT];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        let mut tail = tail.borrow_mut();
        tail.extend_from_slice(&chunk[..length]);
        if let Some(excess) = tail.len().checked_sub(STDERR_KEPT).filter(|excess| *excess > 0) {
            // Whole lines only, so that no secret is cut where masking would miss its end.
            let line_start = tail[excess..].iter().position(|byte| *byte == b'\n').map_or(excess, |at| excess + at + 1);
            tail.drain(..line_start);
        }
    }
}
