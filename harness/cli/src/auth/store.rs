//! Logins on disk: one file for each server's URL, readable by its owner only.

use std::{fs, io::Write, path::PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use url::Url;

use super::grant::Grant;
use crate::platform;

const FORMAT: u32 = 1;
const MAX_MIB: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Login {
    format: u32,
    /// The digest of the server's URL, which may itself hold a key.
    server: String,
    grant: Grant,
}

fn key(server: &Url) -> String {
    hex::encode(digest(&SHA256, server.as_str().as_bytes()))
}

fn path(server: &Url) -> Option<PathBuf> {
    Some(platform::state_folder()?.join("mcp-assay/logins").join(key(server)).with_extension("json"))
}

pub fn load(server: &Url) -> Result<Option<Grant>, String> {
    let Some(path) = path(server).filter(|it| it.exists()) else { return Ok(None) };
    let problem = |what: &str| {
        format!("{}: {what}; `mcp-assay login` replaces it, and `login --forget` removes it", path.display())
    };
    if platform::others_can_read(&path) {
        return Err(problem("others can read this login"));
    }
    let text = crate::files::read_at_most(&path, MAX_MIB).map_err(|error| error.0)?;
    // The parser's own message could quote a token.
    match serde_json::from_str::<Login>(&text) {
        Ok(login) if login.format == FORMAT && login.server == key(server) => Ok(Some(login.grant)),
        Ok(login) if login.format == FORMAT => Err(problem("this login is for another server")),
        _ => Err(problem(&format!("this is not a login in format {FORMAT}"))),
    }
}

pub fn save(server: &Url, grant: &Grant) -> Result<PathBuf, String> {
    let path = path(server).ok_or("there is no home folder to keep the login in; set XDG_STATE_HOME")?;
    let write = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        // A temporary file is its owner's alone from the start.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec_pretty(&Login {
            format: FORMAT,
            server: key(server),
            grant: grant.clone(),
        })?)?;
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    Ok(path)
}

/// Keeps other runs from renewing this login until the file is dropped. `None` where files cannot be locked.
pub async fn lock(server: &Url) -> Option<fs::File> {
    let file = fs::File::create(path(server)?.with_extension("lock")).ok()?;
    tokio::task::spawn_blocking(move || file.lock().ok().map(|()| file)).await.ok()?
}

/// Says whether there was a login.
pub fn forget(server: &Url) -> Result<bool, String> {
    let Some(path) = path(server).filter(|it| it.exists()) else { return Ok(false) };
    let _ = fs::remove_file(path.with_extension("lock"));
    fs::remove_file(&path).map(|()| true).map_err(|error| format!("cannot remove {}: {error}", path.display()))
}
