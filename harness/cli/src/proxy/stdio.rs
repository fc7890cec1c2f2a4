//! Stands in for a server's process.

use std::{
    io::{self, Read, Write},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use mcp_assay_core::{event::Pipe, recording::Seen};
use tokio::{task::spawn_blocking, time::timeout};

use super::JournalWriter;
use crate::{platform, transport::Launch};

/// Shorter than the time after which hosts kill us, which would leave the server running.
const TERMINATION_GRACE: Duration = Duration::from_secs(1);
/// A child of the server may keep the pipes open, and a host may be slow to read.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// Returns how the server ended, and its exit status. It stays in our process group and has our
/// environment, as if the host had started it.
pub async fn relay(launch: &Launch, journal: &JournalWriter) -> io::Result<(Seen, u8)> {
    let mut interrupted = std::pin::pin!(platform::interrupted()?);
    let program = which::which(&launch.argv[0]).map_or(launch.argv[0].clone(), Into::into);
    let mut command = Command::new(program);
    command.args(&launch.argv[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let cannot_start = |error| io::Error::other(format!("cannot start `{}`: {error}", launch.argv[0].display()));
    let mut child = command.spawn().map_err(cannot_start)?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, mut stdout), mut stderr) = pipes.expect("all three streams are piped");
    let [input, output, errors] = [journal.clone(), journal.clone(), journal.clone()];
    thread::spawn(move || {
        if copy(&mut io::stdin(), &mut stdin, |bytes| input.note(Seen::Stdin(bytes))).is_ok() {
            input.note(Seen::PipeClosed(Pipe::Stdin));
        }
    });
    let replies = spawn_blocking(move || {
        if copy(&mut stdout, &mut io::stdout(), |bytes| output.note(Seen::Stdout(bytes))).is_err() {
            output.note(Seen::PipeClosed(Pipe::Stdout));
        }
    });
    let logs = spawn_blocking(move || copy(&mut stderr, &mut io::stderr(), |bytes| errors.note(Seen::Stderr(bytes))));
    let id = child.id();
    let mut exit = spawn_blocking(move || child.wait());
    let status = tokio::select! {
        biased;
        signal = &mut interrupted => {
            platform::signal(id, false);
            if timeout(TERMINATION_GRACE, exit).await.is_err() {
                platform::signal(id, true);
            }
            return Ok((Seen::Stopped, signal));
        }
        status = &mut exit => status??,
    };
    let _ = timeout(LAST_OUTPUT, async { (replies.await, logs.await) }).await;
    let code = platform::exit_code(status);
    let was_stopped = platform::was_stopped(status) || timeout(Duration::ZERO, interrupted).await.is_ok();
    let exited = Seen::Exited { success: status.success(), status: status.to_string().replacen(':', "", 1) };
    Ok((if was_stopped { Seen::Stopped } else { exited }, code))
}

/// Fails only if writing does.
fn copy(from: &mut impl Read, to: &mut impl Write, note: impl Fn(Vec<u8>)) -> io::Result<()> {
    let mut chunk = vec![0; 64 << 10];
    loop {
        let bytes = match from.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return Ok(()),
            Ok(length) => &chunk[..length],
        };
        note(bytes.to_vec());
        to.write_all(bytes)?;
        to.flush()?;
    }
}
