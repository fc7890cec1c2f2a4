//! Keeps credentials out of everything that we write.

use std::{borrow::Cow, cell::RefCell, rc::Rc, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD};
use regex::{Regex, RegexSet};

pub const MASK: &str = "***";
/// Shorter values, such as `1` or `debug`, are no secrets, and masking them would ruin the report.
const MIN_LENGTH: usize = 6;
/// A secret that was cut short is still masked, from this many bytes on.
const MIN_PREFIX: usize = 10;

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        "pass(word|wd|phrase|code)?|pwd|secret|token|api[-_ ]?key|(access|private|secret)[-_ ]?key|credentials?";
    Regex::new(&format!("(?i-u)({words})$|^(key|auth|sig|signature)$")).expect("a valid pattern")
});

/// Names that only end like a secret's.
static HARMLESS_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let detail = "page|continuation|cursor|sync|link|forward|backward";
    let token = format!("^(page|next|continuation|progress|max)([-_ ]?({detail}))?[-_ ]?token$");
    Regex::new(&format!("(?i-u){token}|^bypass$")).expect("a valid pattern")
});

/// Whether a parameter or option of this name is likely to hold a credential.
pub fn is_secret_name(name: &str) -> bool {
    SECRET_NAME.is_match(name) && !HARMLESS_NAME.is_match(name)
}

/// The same for a header or a member of a message, where masking too much does no harm.
pub fn holds_credential(name: &str) -> bool {
    is_surely_credential(name) || has_ending(name, &["-key", "-auth"])
}

/// The same for a variable or an option. In a message, such a name as `issue_key` is mostly an id.
fn is_secret_setting(name: &str) -> bool {
    holds_credential(name) || has_ending(name, &["_key", "_auth"])
}

fn is_surely_credential(name: &str) -> bool {
    is_secret_name(name) || has_ending(name, &["authorization", "cookie"])
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Whether a text may hold it by chance, as it may a word or a number.
fn is_commonplace(value: &str) -> bool {
    let is_all = |test: fn(&u8) -> bool| value.as_bytes()[1..].iter().all(test);
    value.len() < 16 && [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit].into_iter().any(is_all)
}

/// Whether text holds something shaped like a well-known kind of credential.
pub fn looks_like_credential(text: &str) -> bool {
    static SHAPES: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new([
            r"(?-u)\b(sk|pk|rk)[-_](live|test|proj|ant)?[-_]?[A-Za-z0-9_-]{16,}",
            r"(?-u)\b(gh[pousr]_[A-Za-z0-9]{20,}|AKIA[0-9A-Z]{16}|xox[abp]-[A-Za-z0-9-]{10,})",
            r"(?-u)\b[Bb]earer [A-Za-z0-9._~+/-]{16,}",
            r"-----BEGIN [A-Z ]*PRIVATE KEY",
            r#"(?i-u)(password|secret|api[_-]?key)"? ?[=:] ?"?[a-z]*[0-9][a-z0-9_!-]{5,}"#,
            r"://[A-Za-z0-9_.-]+:[A-Za-z0-9_.!%-]{4,}@",
        ])
        .expect("valid patterns")
    });
    SHAPES.is_match(text)
}

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    /// Longest first, so that one secret inside another leaves nothing behind.
    masked: Rc<Vec<String>>,
    /// Those that are surely credentials, and not merely settings that might be, or common words.
    credentials: Rc<Vec<String>>,
    /// Those that came during the run, which every clone learns of.
    tokens: Rc<RefCell<Vec<String>>>,
}

impl Secrets {
    /// Adds the value of a variable or header, and the forms in which a server may repeat it.
    pub fn add_named(&mut self, name: &str, value: &str) {
        let is_credential = is_surely_credential(name);
        self.add(value, is_credential);
        self.add_found_in(value);
        if !is_secret_setting(name) {
            return;
        }
        if let Some((scheme, token)) = value.split_once(' ') {
            self.add(token.trim(), is_credential);
            let login = STANDARD.decode(token).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"));
            let login = String::from_utf8(login.unwrap_or_default()).unwrap_or_default();
            login.split_once(':').inspect(|(_, password)| self.add(password, true));
        }
        for (_, part) in value.split(';').filter_map(|pair| pair.split_once('=')) {
            self.add(part.trim(), is_credential);
        }
    }

    /// Adds the passwords and keys in a command's arguments, such as `--token X` and `KEY=X`.
    pub fn add_arguments(&mut self, arguments: &[String]) {
        for (index, argument) in arguments.iter().enumerate() {
            self.add_found_in(argument);
            let before = index.checked_sub(1).map_or("", |before| &arguments[before]);
            let (option, value) = match argument.split_once('=') {
                Some(joined) if argument.starts_with("--") => joined,
                _ if argument.starts_with("--") || !before.starts_with('-') || before.contains('=') => continue,
                _ => (before, argument.as_str()),
            };
            match (option.trim_start_matches('-'), value.split_once(':')) {
                // As proxies to a remote server take it.
                ("header" | "H", Some((name, value))) => self.add_named(name.trim(), value.trim()),
                (name, _) if is_secret_setting(name) && !name.starts_with("no-") => self.add_named(name, value),
                // Such as `--env=KEY=X`.
                _ => self.add_found_in(value),
            }
        }
    }

    /// Adds what stands in a text as a URL's password, as `key=value`, or after `Bearer`.
    pub fn add_found_in(&mut self, text: &str) {
        let logins = text.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ']).next()?.rsplit_once('@'));
        for (login, _) in logins {
            let (user, password) = login.split_once(':').unwrap_or(("", login));
            self.add(password, !user.is_empty());
            self.add(&STANDARD.encode(login), true);
        }
        for (name, value) in text.split(['?', '&', ';', ' ', '#']).filter_map(|pair| pair.split_once('=')) {
            let name = name.trim_start_matches('-');
            if is_secret_setting(name) {
                self.add(value.trim_matches(['"', '\'']), is_surely_credential(name));
            }
        }
        for token in text.split("Bearer ").skip(1).filter_map(|rest| rest.split([' ', '"', '\'']).next()) {
            self.add(token, true);
        }
        // Hosted servers often have their key in the URL, under no telling name.
        let path = text.strip_prefix("https://").or(text.strip_prefix("http://")).and_then(|it| it.split_once('/'));
        let parts = path.into_iter().flat_map(|(_, path)| path.split(['/', '?', '&', '=']));
        parts.filter(|it| it.len() >= 20 && it.contains(char::is_numeric)).for_each(|part| self.add(part, false));
        // Only long words can be keys, which spares most runs the cost of compiling the patterns.
        let is_key = |word: &&str| word.len() >= 20 && word.contains(char::is_numeric) && looks_like_credential(word);
        text.split(['/', ' ', '=', '?', '&']).filter(is_key).for_each(|word| self.add(word, true));
    }

    fn add(&mut self, value: &str, is_credential: bool) {
        if value.len() < MIN_LENGTH {
            return;
        }
        let quoted = serde_json::Value::from(value).to_string();
        let decoded = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        let masked = Rc::make_mut(&mut self.masked);
        masked.extend([value, &quoted[1..quoted.len() - 1], &decoded].map(str::to_owned));
        masked.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        masked.dedup();
        if is_credential && !is_commonplace(value) {
            Rc::make_mut(&mut self.credentials).push(value.to_owned());
        }
    }

    pub fn add_token(&self, token: &str) {
        let mut tokens = self.tokens.borrow_mut();
        if token.len() >= MIN_LENGTH && !tokens.iter().any(|known| known == token) {
            tokens.push(token.to_owned());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.masked.is_empty() && self.tokens.borrow().is_empty()
    }

    pub fn has_credential(&self, text: &str) -> bool {
        self.credentials.iter().chain(self.tokens.borrow().iter()).any(|credential| text.contains(credential))
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        let tokens = self.tokens.borrow();
        for secret in tokens.iter().chain(self.masked.iter()) {
            if text.contains(secret) {
                text = text.replace(secret, MASK).into();
            }
        }
        for secret in tokens.iter().chain(self.masked.iter()).filter(|secret| secret.len() > MIN_PREFIX) {
            text = mask_cut_short(text, secret);
        }
        text
    }
}

/// Masks the start of a secret where the text breaks off: at an ellipsis, or at its end.
fn mask_cut_short<'a>(text: Cow<'a, str>, secret: &str) -> Cow<'a, str> {
    let prefix = &secret[..secret.floor_char_boundary(MIN_PREFIX)];
    let cut = text.match_indices(prefix).find_map(|(start, _)| {
        let shared = text[start..].chars().zip(secret.chars()).take_while(|(a, b)| a == b);
        let end = start + shared.map(|(character, _)| character.len_utf8()).sum::<usize>();
        (end == text.len() || text[end..].starts_with('…') || text[end..].starts_with("...")).then_some((start, end))
    });
    match cut {
        Some((start, end)) => mask_cut_short(format!("{}{MASK}{}", &text[..start], &text[end..]).into(), secret),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(command: &[&str]) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add_arguments(&Vec::from_iter(command.iter().map(|word| word.to_string())));
        secrets
    }

    #[test]
    fn only_tokens_for_paging_are_exempt() {
        for name in
            ["NEXTCLOUD_PASSWORD", "NEXTAUTH_SECRET", "PAGERDUTY_API_TOKEN", "PAGE_ACCESS_TOKEN", "bypass-token"]
        {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["nextPageToken", "page_token", "NextToken", "progressToken", "continuationToken", "bypass"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn a_command_gives_up_no_credential() {
        let commands: [&[&str]; 8] = [
            &["--stripe-key", "abc123xyz"],
            &["--stripe-key=abc123xyz"],
            &["--authorization", "Token abc123xyz"],
            &["--cookie=session=abc123xyz"],
            &["--header=X-Auth: Token abc123xyz"],
            &["-H", "X-Tenant: abc123xyz"],
            &["-e", "NEXTCLOUD_PASSWORD=abc123xyz"],
            &["--env=STRIPE_KEY=abc123xyz"],
        ];
        for command in commands {
            assert_eq!(of(command).mask("abc123xyz"), MASK, "{command:?}");
        }
        assert!(of(&["--no-auth", "server.js", "--use-auth", "--verbose", "--mode=token", "folder"]).is_empty());
    }

    #[test]
    fn what_a_log_may_hold_by_chance_is_masked_but_proves_nothing() {
        let secrets = of(&["postgres://postgres:postgres@db/x", "--sort-key", "created_at", "--token", "abc123xyz"]);
        assert_eq!(secrets.mask("postgres, by created_at"), "***, by ***");
        assert!(!secrets.has_credential("postgres, by created_at") && secrets.has_credential("abc123xyz"));
    }
}
