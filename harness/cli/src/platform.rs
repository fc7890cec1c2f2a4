//! All that differs between operating systems: process trees, signals, sockets and private files.

use std::{
    cell::Cell,
    fs::{File, OpenOptions},
    io,
    net::IpAddr,
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::Mutex,
};

use tokio::process::{Child, Command};

#[cfg(unix)]
pub const INHERITED_VARIABLES: &[&str] = &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];
#[cfg(not(unix))]
pub const INHERITED_VARIABLES: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];

/// The groups that are alive, for the way out by a signal or a panic.
static GROUPS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// A process and those that it starts. Dropping it kills them.
pub struct Group {
    leader: u32,
    killed: Cell<bool>,
}

pub fn spawn_group(command: &mut Command) -> io::Result<(Child, Group)> {
    #[cfg(unix)]
    command.process_group(0);
    let child = command.spawn()?;
    let leader = child.id().ok_or_else(|| io::Error::other("it ended at once"))?;
    GROUPS.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).push(leader);
    Ok((child, Group { leader, killed: Cell::new(false) }))
}

impl Group {
    pub fn id(&self) -> u32 {
        self.leader
    }

    pub fn terminate(&self) {
        if !self.killed.get() {
            signal_group(self.leader, false);
        }
    }

    /// Only once, since the id may later be given to another group.
    pub fn kill(&self) {
        if !self.killed.replace(true) {
            signal_group(self.leader, true);
            GROUPS.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).retain(|leader| *leader != self.leader);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(unix)]
fn signal_group(leader: u32, by_force: bool) {
    use nix::sys::signal::{Signal, killpg};
    let _ = killpg(
        nix::unistd::Pid::from_raw(leader.cast_signed()),
        if by_force { Signal::SIGKILL } else { Signal::SIGTERM },
    );
}

#[cfg(not(unix))]
fn signal_group(leader: u32, _by_force: bool) {
    let _ = std::process::Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output();
}

/// Ends one process. Outside Unix only force does anything, since Ctrl-C reaches every process of the console.
pub fn signal(process: u32, by_force: bool) {
    #[cfg(unix)]
    {
        use nix::sys::signal::{SIGKILL, SIGTERM, kill};
        let _ = kill(nix::unistd::Pid::from_raw(process.cast_signed()), if by_force { SIGKILL } else { SIGTERM });
    }
    #[cfg(not(unix))]
    if by_force {
        signal_group(process, true);
    }
}

/// As a shell would give it.
pub fn exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    let signal = std::os::unix::process::ExitStatusExt::signal(&status);
    #[cfg(not(unix))]
    let signal: Option<i32> = None;
    status.code().or(signal.map(|number| 128 + number)).and_then(|code| code.try_into().ok()).unwrap_or(1)
}

/// Whether a process was told to stop: by SIGHUP, SIGINT, SIGKILL or SIGTERM.
pub fn was_stopped(status: ExitStatus) -> bool {
    [129, 130, 137, 143].contains(&exit_code(status))
}

/// Opens a file that only its owner can read.
pub fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let file = options.create(true).open(path)?;
    #[cfg(unix)]
    if file.metadata()?.is_file() {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    Ok(file)
}

pub fn others_can_read(path: &Path) -> bool {
    #[cfg(unix)]
    return path.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o077 != 0);
    #[cfg(not(unix))]
    {
        let _ = path;
        false
    }
}

/// Where a user's programs keep what lasts between runs.
pub fn state_folder() -> Option<PathBuf> {
    let mut named = ["XDG_STATE_HOME", "LOCALAPPDATA"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    named.find(|it| it.is_absolute()).or_else(|| Some(std::env::home_dir()?.join(".local/state")))
}

/// Ends every process that we started, and on Linux also those that left their group.
pub fn end_all_processes() {
    for leader in GROUPS.try_lock().map(|mut groups| std::mem::take(&mut *groups)).unwrap_or_default() {
        signal_group(leader, true);
    }
    #[cfg(target_os = "linux")]
    linux::end_descendants();
}

/// Makes the orphans of our children our own, so that [`end_all_processes`] can find them.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    linux::adopt_orphans();
}

/// The addresses on which a process or its descendants listen at a port. Known only on Linux.
pub fn listening_addresses(process: u32, port: u16) -> Vec<IpAddr> {
    #[cfg(target_os = "linux")]
    return linux::listening_addresses(process.cast_signed(), port);
    #[cfg(not(target_os = "linux"))]
    {
        let _ = (process, port);
        Vec::new()
    }
}

/// Whether a process or a descendant is running, or waits only for a core. Known only on Linux.
pub fn is_at_work(process: u32) -> bool {
    #[cfg(target_os = "linux")]
    return linux::is_at_work(process.cast_signed());
    #[cfg(not(target_os = "linux"))]
    {
        let _ = process;
        false
    }
}

/// Completes when we are told to stop, with the exit status that is customary for that signal.
#[cfg(unix)]
pub fn interrupted() -> io::Result<impl Future<Output = u8>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut quit) = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);
    let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
            _ = hangup.recv() => 129,
            _ = quit.recv() => 131,
        }
    })
}

#[cfg(not(unix))]
pub fn interrupted() -> io::Result<impl Future<Output = u8>> {
    Ok(async {
        let _ = tokio::signal::ctrl_c().await;
        130
    })
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        collections::HashSet,
        net::IpAddr,
        sync::{LazyLock, OnceLock},
    };

    use nix::{
        sys::signal::{Signal, kill},
        unistd::{Pid, getpid},
    };
    use procfs::{
        net::TcpState,
        process::{FDTarget, Process},
    };

    /// Children that we inherited through `exec`, which are not ours to end.
    static INHERITED: OnceLock<Vec<i32>> = OnceLock::new();
    /// A dying process may start another; this many sweeps is more than any honest tree needs.
    const MAX_SWEEPS: usize = 20;

    pub fn adopt_orphans() {
        // With inherited children, an orphan could be theirs as well as a server's.
        if INHERITED.get_or_init(|| descendants(getpid().as_raw())).is_empty() {
            let _ = nix::sys::prctl::set_child_subreaper(true);
        }
    }

    pub fn end_descendants() {
        if INHERITED.get().is_none_or(|inherited| !inherited.is_empty()) {
            return;
        }
        for _ in 0..MAX_SWEEPS {
            let alive = descendants(getpid().as_raw());
            if alive.is_empty() {
                return;
            }
            for id in alive {
                let _ = kill(Pid::from_raw(id), Signal::SIGKILL);
            }
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    }

    fn descendants(root: i32) -> Vec<i32> {
        let all = procfs::process::all_processes().into_iter().flatten().flatten();
        let alive: Vec<_> = all.filter_map(|it| it.stat().ok()).filter(|it| it.state != 'Z').collect();
        let mut found = vec![root];
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            found.extend(alive.iter().filter(|it| it.ppid == parent).map(|it| it.pid));
            next += 1;
        }
        found.split_off(1)
    }

    /// For what is asked often. It reads only this tree, but may miss a process while another one exits.
    fn tree(root: i32) -> impl Iterator<Item = Process> {
        static LISTS_CHILDREN: LazyLock<bool> =
            LazyLock::new(|| Process::myself().and_then(|it| it.task_main_thread()?.children()).is_ok());
        let mut waiting = if *LISTS_CHILDREN { Vec::new() } else { descendants(root) };
        waiting.push(root);
        let next = move || {
            let process = Process::new(waiting.pop()?).ok();
            let threads = process.iter().filter(|_| *LISTS_CHILDREN).flat_map(|it| it.tasks()).flatten().flatten();
            waiting.extend(threads.flat_map(|thread| thread.children()).flatten().map(u32::cast_signed));
            Some(process)
        };
        std::iter::from_fn(next).flatten()
    }

    pub fn is_at_work(root: i32) -> bool {
        let threads = tree(root).filter_map(|process| process.tasks().ok()).flatten().flatten();
        threads.filter_map(|thread| thread.stat().ok()).any(|it| matches!(it.state, 'R' | 'D'))
    }

    pub fn listening_addresses(root: i32, port: u16) -> Vec<IpAddr> {
        let files = tree(root).filter_map(|process| process.fd().ok()).flatten().flatten();
        let sockets: HashSet<_> = files
            .filter_map(|file| if let FDTarget::Socket(inode) = file.target { Some(inode) } else { None })
            .collect();
        let entries = procfs::net::tcp().into_iter().chain(procfs::net::tcp6()).flatten();
        let ours = entries.filter(|it| it.state == TcpState::Listen && sockets.contains(&it.inode));
        ours.map(|it| it.local_address).filter(|it| it.port() == port).map(|it| it.ip()).collect()
    }

    #[test]
    fn a_tree_has_a_process_and_its_children_but_no_other() {
        let mut child = std::process::Command::new("sleep").arg("30").spawn().unwrap();
        let (own, id) = (getpid().as_raw(), child.id().cast_signed());
        let [ours, its] = [own, id].map(|root| Vec::from_iter(tree(root).map(|it| it.pid)));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(ours.contains(&own) && ours.contains(&id));
        assert_eq!(its, [id]);
    }
}
