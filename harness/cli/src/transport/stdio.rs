//! The stdio transport.

use std::{cell::RefCell, rc::Rc, time::Duration};

use mcp_assay_core::{
    event::{EventKind, How, Pipe, Write},
    wire::LineSplitter,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStdin, ChildStdout},
    sync::mpsc,
    task::{AbortHandle, spawn_local},
    time::{sleep, timeout},
};

use super::{Launch, Process, Tap, intake::Intake, process::LAST_OUTPUT};

/// Long enough for the server to read one piece before the next is written.
const BETWEEN_PIECES: Duration = Duration::from_millis(5);
/// How long a complete message waits for its newline before it is read without one.
const NEWLINE_PATIENCE: Duration = Duration::from_millis(100);
/// How long a server that has closed its stdout gets to exit, so that its status can be shown.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

pub struct Stdio {
    pub process: Rc<Process>,
    /// The pieces of each write. A queue, so that a server that does not read cannot block us.
    writes: RefCell<Option<mpsc::UnboundedSender<Vec<Vec<u8>>>>>,
    /// A line that waits to be written together with the next.
    held: RefCell<Vec<u8>>,
    reader: AbortHandle,
    watcher: AbortHandle,
}

impl Stdio {
    pub fn start(launch: &Launch, tap: Tap) -> Result<Self, String> {
        let (process, stdin, stdout) = Process::start(launch)?;
        let process = Rc::new(process);
        let (writes, queue) = mpsc::unbounded_channel();
        spawn_local(write(stdin, queue));
        let mut reading = spawn_local(read(stdout, tap.clone()));
        let reader = reading.abort_handle();
        let watched = process.clone();
        let watching = spawn_local(async move {
            let how = tokio::select! {
                how = watched.exited() => {
                    let _ = timeout(LAST_OUTPUT, reading).await;
                    how
                }
                _ = &mut reading => {
                    let was_asked_to_end = tap.state().pipe_closed.is_some();
                    let exit = timeout(if was_asked_to_end { Duration::MAX } else { EXIT_PATIENCE }, watched.exited());
                    exit.await.unwrap_or(How::Unreachable("it closed its stdout".to_owned()))
                }
            };
            tap.feed(EventKind::Ended(watched.ending(how)));
        });
        Ok(Self {
            process,
            writes: RefCell::new(Some(writes)),
            held: RefCell::default(),
            reader,
            watcher: watching.abort_handle(),
        })
    }

    pub fn send(&self, message: &[u8], write: Write) {
        let mut line = self.held.take();
        let is_first_of_two = write == Write::Joined && line.is_empty();
        line.reserve(message.len() + 1);
        line.extend_from_slice(message);
        line.push(b'\n');
        if is_first_of_two {
            self.held.replace(line);
        } else if let Some(writes) = &*self.writes.borrow() {
            let _ = writes.send(if write == Write::Split { pieces(line) } else { vec![line] });
        }
    }

    pub fn close(&self, pipe: Pipe) {
        match pipe {
            Pipe::Stdin => drop(self.writes.take()),
            Pipe::Stdout => self.reader.abort(),
        }
    }
}

impl Drop for Stdio {
    /// The watcher's hold would keep a hung server alive, and its end by our hand is no news.
    fn drop(&mut self) {
        if self.process.exit().is_none() {
            self.watcher.abort();
            self.reader.abort();
        }
    }
}

/// Cuts within the first character of several bytes, or else in the middle; and before the newline.
fn pieces(mut line: Vec<u8>) -> Vec<Vec<u8>> {
    let newline = line.split_off(line.len() - 1);
    let rest = line.split_off(line.iter().position(|byte| !byte.is_ascii()).map_or(line.len() / 2, |at| at + 1));
    vec![line, rest, newline]
}

async fn write(mut stdin: ChildStdin, mut queue: mpsc::UnboundedReceiver<Vec<Vec<u8>>>) {
    while let Some(mut pieces) = queue.recv().await {
        // Lines that are waiting anyway share a write.
        while pieces.len() == 1
            && let Ok(next) = queue.try_recv()
        {
            let mut next = next.into_iter();
            pieces[0].extend(next.next().unwrap_or_default());
            pieces.extend(next);
        }
        for (index, piece) in pieces.iter().enumerate() {
            if index > 0 {
                sleep(BETWEEN_PIECES).await;
            }
            if stdin.write_all(piece).await.is_err() {
                return;
            }
        }
    }
}

async fn read(mut stdout: ChildStdout, tap: Tap) {
    let (mut lines, mut chunk) = (LineSplitter::default(), vec![0; 64 << 10]);
    let (mut intake, mut patience) = (Intake::new(tap, None), NEWLINE_PATIENCE);
    loop {
        let reading = stdout.read(&mut chunk);
        let outcome = if lines.may_hold_message() { timeout(patience, reading).await } else { Ok(reading.await) };
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(_) if intake.take(0, lines.take_unterminated(), lines.held()).await => stdout.read(&mut chunk).await,
            Err(_) => return,
        };
        let Ok(length @ 1..) = outcome else { break };
        if !intake.take(length, lines.push(&chunk[..length]), lines.held()).await {
            return;
        }
        if lines.never_writes_newlines() {
            patience = Duration::ZERO;
        }
    }
    intake.take(0, lines.finish(), 0).await;
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::transport::Hub;

    #[tokio::test]
    async fn dropping_it_lets_go_of_a_server_that_ignores_its_stdin() {
        let launch = Launch { argv: vec!["sleep".into(), "30".into()], env: Vec::new(), folder: None };
        let (tap, _asks) = Tap::new(Hub::new(mcp_assay_core::Dispatcher::new(Default::default(), |_| false)));
        let dropped = async {
            let process = Rc::downgrade(&Stdio::start(&launch, tap).unwrap().process);
            tokio::task::yield_now().await;
            process.strong_count()
        };
        assert_eq!(tokio::task::LocalSet::new().run_until(dropped).await, 0);
    }
}
