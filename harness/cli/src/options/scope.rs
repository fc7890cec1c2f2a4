//! Keeps the credentials, permissions and baseline of a config with the server that it names.

use std::{mem::take, path::Path};

use mcp_assay_core::audit::is_loopback;
use url::Url;

use super::{BASELINE_FILE, Options};

/// How the target on the command line stands to the file's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Relation {
    Same,
    /// It gets the same credentials anyway, but may be another deployment.
    SameOrigin,
    Other,
}

fn relation(flags: &Options, file: &Options) -> Relation {
    let same_if = |is_same| if is_same { Relation::Same } else { Relation::Other };
    match (&flags.servers, &file.servers) {
        (Some(given), Some(own)) => return same_if(given.canonicalize().ok() == own.canonicalize().ok()),
        (Some(_), None) => return Relation::Other,
        (None, Some(_)) => return same_if(!flags.names_one_server()),
        (None, None) if !flags.names_one_server() || !file.names_one_server() => return Relation::Same,
        (None, None) if flags.demo || file.demo => return same_if(flags.demo == file.demo),
        (None, None) => {}
    }
    let [given, own] = [flags, file].map(|it| it.url.as_deref().and_then(|text| Url::parse(text).ok()));
    if !flags.command.is_empty() && !file.command.is_empty() {
        // Any other word may name another program, as after `npx`.
        if !flags.command.starts_with(&file.command) {
            return Relation::Other;
        }
        if given.as_ref().is_none_or(is_loopback) {
            return Relation::Same;
        }
    }
    match given.zip(own) {
        Some((given, own)) if given == own => Relation::Same,
        Some((given, own)) if given.origin() == own.origin() => Relation::SameOrigin,
        _ => Relation::Other,
    }
}

/// Takes out of the file what is not meant for this target, and says so if the run will miss it.
pub fn confine(file: &mut Options, flags: &Options) -> Option<String> {
    let (relation, is_fleet) = (relation(flags, file), flags.servers.is_some());
    if relation == Relation::Same {
        return None;
    }
    let mut left_out = vec![
        ("allow-tool", !take(&mut file.allow_tool).is_empty() && flags.allow_tool.is_empty()),
        ("[[changes]]", !take(&mut file.changes).is_empty()),
        ("disruptive", take(&mut file.disruptive) && !flags.disruptive),
        ("register-clients", take(&mut file.auth.register_clients) && !flags.auth.register_clients),
    ];
    if relation == Relation::Other {
        let (has_process, has_url) = (is_fleet || !flags.command.is_empty(), is_fleet || flags.url.is_some());
        let auth = take(&mut file.auth);
        // The test issuer's tokens are worth nothing elsewhere.
        if auth.test_issuer.is_some() && flags.url.is_some() {
            (file.auth.test_issuer, file.auth.scope) = (auth.test_issuer, auth.scope.clone());
        }
        left_out.extend([
            ("env", !take(&mut file.env).is_empty() && has_process),
            ("header", !take(&mut file.header).is_empty() && has_url),
            ("[auth]", auth.flags().count() > file.auth.flags().count() && has_url),
        ]);
    }
    // A fleet's entries are under its servers' names, so they are never taken for a lone server's.
    if relation == Relation::Other && is_fleet == file.servers.is_some() {
        file.is_stranger = true;
        let has_one = take(&mut file.baseline).is_some() || Path::new(BASELINE_FILE).exists();
        left_out.push(("baseline", has_one && flags.baseline.is_none() && !flags.demo));
    }
    let keys = Vec::from_iter(left_out.into_iter().filter(|(_, is_missed)| *is_missed).map(|(key, _)| key));
    let (why, remedy) = match is_fleet {
        true => ("does not name this fleet", "set `servers` in it"),
        false => ("names another target", "use a config that names this target or none"),
    };
    (!keys.is_empty()).then(|| {
        format!(
            "{why}, so these settings were left out: {}. To use them, pass them as flags or {remedy}.",
            keys.join(", ")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::{Relation::*, *};

    #[test]
    fn a_target_is_the_files_only_if_it_cannot_be_a_strangers() {
        let (url, command) = ("url = 'https://a.invalid/mcp'", "command = ['npx', 'ours']");
        let both = "url = 'http://localhost:1/mcp'\ncommand = ['npx', 'ours']";
        let table = [
            ("", url, Same),
            (url, "", Same),
            (url, url, Same),
            (url, "url = 'https://a.invalid/live/mcp'", SameOrigin),
            (url, "url = 'https://b.invalid/mcp'", Other),
            (url, "url = 'http://a.invalid/mcp'", Other),
            (url, command, Other),
            (command, "command = ['npx', 'ours', '--verbose']", Same),
            (command, "command = ['npx', 'theirs']", Other),
            (command, "demo = true", Other),
            (both, "url = 'http://localhost:1/mcp'", Same),
            (both, "url = 'http://localhost:2/mcp'", Other),
            (both, "url = 'http://localhost:2/mcp'\ncommand = ['npx', 'ours', '--port', '2']", Same),
            (both, "url = 'http://localhost:1/mcp'\ncommand = ['npx', 'theirs']", Other),
            (both, "url = 'https://b.invalid/mcp'\ncommand = ['npx', 'ours']", Other),
            ("", "servers = 'Cargo.toml'", Other),
            ("servers = 'Cargo.toml'", "servers = './Cargo.toml'", Same),
            ("servers = 'Cargo.toml'", "servers = 'LICENSE-MIT'", Other),
            ("servers = 'Cargo.toml'", command, Other),
        ];
        for (file, flags, expected) in table {
            let found = relation(&toml::from_str(flags).unwrap(), &toml::from_str(file).unwrap());
            assert_eq!(found, expected, "{flags} over {file}");
        }
    }
}
