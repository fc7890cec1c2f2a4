//! Reads the files that users write, saying where a mistake is, and writes our own.

use std::{
    fmt::Display,
    io::{self, Read, Write},
    path::Path,
    rc::Rc,
};

use mcp_assay_core::case::{self, Case};
use serde::de::DeserializeOwned;

use crate::{console, error::UsageError, suggest::with_suggestion};

const MAX_MIB: u64 = 16;

pub fn problem(path: &Path, cause: impl Display) -> UsageError {
    UsageError(format!("{}: {}", path.display(), with_suggestion(cause.to_string())))
}

pub fn read(path: &Path) -> Result<String, UsageError> {
    read_at_most(path, MAX_MIB)
}

/// The text, without a byte order mark.
pub fn read_at_most(path: &Path, mib: u64) -> Result<String, UsageError> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take((mib << 20) + 1).read_to_end(&mut bytes));
    if read.map_err(|error| problem(path, error))? as u64 > mib << 20 {
        return Err(problem(path, format_args!("it is over the limit of {mib} MiB")));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| problem(path, "it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The path itself, or the files below it that have one of these extensions, in order.
pub fn find(path: &Path, extensions: &[&str]) -> Result<Vec<std::path::PathBuf>, UsageError> {
    if !path.metadata().map_err(|error| problem(path, error))?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in path.read_dir().map_err(|error| problem(path, error))?.flatten() {
        let path = entry.path();
        let fits = path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)));
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && (fits || entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            found.extend(find(&path, extensions)?);
        }
    }
    found.sort();
    Ok(found)
}

/// Neither the faulty line nor its value is shown, since they may hold a secret.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, UsageError> {
    let text = read(path)?;
    toml::from_str(&text).map_err(|error| {
        let line = error.span().map_or(1, |span| 1 + text[..span.start].matches('\n').count());
        let mistyped = error.message().strip_prefix("invalid type: string").and_then(|it| it.rsplit_once(", expected"));
        let message = mistyped.map_or(error.message().to_owned(), |(_, wanted)| format!("a string, expected{wanted}"));
        problem(path, format_args!("line {line}: {message}"))
    })
}

/// Reads one of our own JSON files.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, UsageError> {
    serde_json::from_str(&read_at_most(path, 16 * MAX_MIB)?).map_err(|error| problem(path, error))
}

/// Replaces the file in one step, so that nobody reads half a report.
pub fn write(path: &Path, text: &str) -> Result<(), UsageError> {
    if path == Path::new(console::STDOUT) {
        return console::write(text);
    }
    let replace = || {
        // A device, a pipe or a link is written through, not replaced.
        if path.symlink_metadata().is_ok_and(|it| !it.is_file()) {
            return std::fs::write(path, text);
        }
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
        file.write_all(text.as_bytes())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    replace().map_err(|error: io::Error| UsageError(format!("cannot write {}: {error}", path.display())))
}

pub fn read_cases(path: &Path) -> Result<Vec<Rc<Case>>, UsageError> {
    let cases = case::parse(&read(path)?).map_err(|error| problem(path, error))?;
    Ok(cases.into_iter().map(|case| Rc::new(Case { file: path.to_owned(), ..case })).collect())
}

/// The `format` member of a file that we write.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Format<const NEWEST: u32>;

impl<const NEWEST: u32> TryFrom<u32> for Format<NEWEST> {
    type Error = String;

    fn try_from(format: u32) -> Result<Self, String> {
        let known = (1..=NEWEST).contains(&format).then_some(Self);
        known.ok_or_else(|| format!("this mcp-assay reads format {NEWEST}, not {format}; upgrade mcp-assay"))
    }
}

impl<const NEWEST: u32> From<Format<NEWEST>> for u32 {
    fn from(_: Format<NEWEST>) -> Self {
        NEWEST
    }
}
