//! Keeps credentials out of everything that we write.

use std::{borrow::Cow, cell::RefCell, rc::Rc, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD};
use mcp_assay_schema::secret_names::{is_secret_setting, is_surely_credential};
use regex::RegexSet;
use serde_json::{Deserializer, Value};

pub const MASK: &str = "***";
/// Shorter values, such as `1` or `debug`, are no secrets, and masking them would ruin the report.
const MIN_LENGTH: usize = 6;
/// A secret that was cut short is still masked, from this many bytes on.
const MIN_PREFIX: usize = 10;

/// Whether a text may hold it by chance, as it may a word or a number.
fn is_commonplace(value: &str) -> bool {
    let is_all = |test: fn(&u8) -> bool| value.as_bytes().iter().skip(1).all(test);
    value.len() < 16 && [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit].into_iter().any(is_all)
}

/// The same, also for words that are joined as in `input_required`.
pub(crate) fn is_plain_word(value: &str) -> bool {
    is_commonplace(&value.replace('_', ""))
}

/// Whether text holds something shaped like a well-known kind of credential.
pub fn looks_like_credential(text: &str) -> bool {
    static SHAPES: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new([
            // Names such as `sk-learn-pipeline-model` start alike, but have no long run of characters.
            r"(?-u)\b[sr]k[-_]((live|test)[-_][A-Za-z0-9]{16}|[A-Za-z0-9_-]*[A-Za-z0-9]{20})",
            r"(?-u)\bsk-(proj|ant)-[A-Za-z0-9_-]{16}",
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

/// A server's URL as a report may show it: without its query and fragment, and with no password or key.
pub fn redacted_url(url: &str) -> String {
    const MAX_BYTES: usize = 400;
    let end = url.find(['?', '#']).map_or(url.len(), |at| at + 1);
    let (shown, hidden) = url.split_at(url.floor_char_boundary(end.min(MAX_BYTES)));
    let mut found = Secrets::default();
    found.add_found_in(shown);
    format!("{}{}", found.mask(shown), if hidden.is_empty() { "" } else { "…" })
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

    /// Adds what is secret in a variable that nobody chose to pass. Most are none, and must stay readable.
    pub fn add_inherited(&mut self, name: &str, value: &str) {
        if is_secret_setting(name) && !["PWD", "OLDPWD"].contains(&name) {
            self.add_named(name, value);
        } else {
            self.add_found_in(value);
        }
    }

    /// Adds a value that may be no secret, but none of its forms that the protocol could use as a word.
    pub(crate) fn add_suspected(&mut self, value: &str) {
        let mut forms = Self::default();
        forms.add_named("authorization", value);
        forms.masked.iter().filter(|form| !is_plain_word(form)).for_each(|form| self.add(form, false));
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

    /// Adds what stands in a text as a URL's password, as `key=value`, after `Bearer`, or in JSON.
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
        let urls = ["https://", "http://", "wss://", "ws://"].into_iter().flat_map(|scheme| text.split(scheme).skip(1));
        let paths = urls.filter_map(|rest| rest.split([' ', '"', '\'']).next()?.split_once('/'));
        let parts = paths.flat_map(|(_, path)| path.split(['/', '?', '&', '=']));
        parts.filter(|it| it.len() >= 20 && it.contains(char::is_numeric)).for_each(|part| self.add(part, false));
        // Only long words can be keys, which spares most runs the cost of compiling the patterns.
        let is_key = |word: &&str| word.len() >= 20 && word.contains(char::is_numeric) && looks_like_credential(word);
        text.split(['/', ' ', '=', '?', '&']).filter(is_key).for_each(|word| self.add(word, true));
        self.add_objects_in(text);
    }

    /// A config has names such as `auth` and `key` for plain settings too, so what it holds proves nothing.
    fn add_objects_in(&mut self, text: &str) {
        let (mut rest, credentials) = (text, self.credentials.clone());
        while let Some(start) = rest.find('{') {
            let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
            let object = values.next().and_then(Result::ok);
            object.iter().for_each(|object| self.add_json("", object));
            rest = &rest[start + object.map_or(1, |_| values.byte_offset())..];
        }
        self.credentials = credentials;
    }

    fn add_json(&mut self, name: &str, value: &Value) {
        match value {
            Value::Object(members) => members.iter().for_each(|(name, member)| self.add_json(name, member)),
            Value::Array(items) => {
                // Such as the `args` of a host's config.
                self.add_arguments(&Vec::from_iter(items.iter().filter_map(Value::as_str).map(str::to_owned)));
                let is_unread = |item: &&Value| !item.is_string() || is_secret_setting(name);
                items.iter().filter(is_unread).for_each(|item| self.add_json(name, item));
            }
            Value::String(text) if is_secret_setting(name) => self.add_named(name, text),
            Value::String(text) => self.add_found_in(text),
            Value::Number(number) if is_secret_setting(name) => self.add(&number.to_string(), false),
            _ => {}
        }
    }

    fn add(&mut self, value: &str, is_credential: bool) {
        if value.len() < MIN_LENGTH {
            return;
        }
        let quoted = Value::from(value).to_string();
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
    fn a_command_gives_up_no_credential() {
        let commands: [&[&str]; 15] = [
            &["--stripe-key", "abc123xyz"],
            &["--stripe-key=abc123xyz"],
            &["--authorization", "Token abc123xyz"],
            &["--cookie=session=abc123xyz"],
            &["--header=X-Auth: Token abc123xyz"],
            &["-H", "X-Tenant: abc123xyz"],
            &["-e", "NEXTCLOUD_PASSWORD=abc123xyz"],
            &["--env=STRIPE_KEY=abc123xyz"],
            &["--pat", "abc123xyz"],
            &["-e", "AZURE_PAT=abc123xyz"],
            &["-e", "SECRET_KEY_BASE=abc123xyz"],
            &["--config", r#"{"token":"abc123xyz"}"#],
            &["-e", r#"CONFIG={"headers": {"Authorization": "Token abc123xyz"}}"#],
            &[r#"--config={"servers":[{"args":["--token","abc123xyz"]}]}"#],
            &["-c", r#"${SERVER} '{"apiKey":["abc123xyz"]}'"#],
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
        assert!(!of(&[r#"{"auth":"oauth2"}"#]).has_credential("oauth2"));
    }

    #[test]
    fn a_key_in_a_url_is_masked_wherever_the_url_stands() {
        let key = "0123456789abcdefghijklmn";
        for argument in [format!("URL=https://a.invalid/{key}/mcp"), format!(r#"{{"url":"http://a.invalid/{key}"}}"#)] {
            assert_eq!(of(&["-e", &argument]).mask(&argument), argument.replace(key, MASK));
        }
        assert!(of(&[&format!("file:///data/{key}"), r#"{"mode":"read-only"}"#]).is_empty());
    }

    #[test]
    fn an_inherited_variable_is_masked_only_if_it_is_secret() {
        let mut secrets = Secrets::default();
        for (name, value) in [("PWD", "/srv/app"), ("EDITOR", "vim-tiny"), ("AZURE_PAT", "abc123xyz")] {
            secrets.add_inherited(name, value);
        }
        assert_eq!(secrets.mask("/srv/app vim-tiny abc123xyz"), "/srv/app vim-tiny ***");
    }

    #[test]
    fn a_name_that_starts_like_a_key_is_none() {
        for name in ["pk_order_line_items_id", "sk-learn-pipeline-model", "sk_test_results_by_customer"] {
            assert!(!looks_like_credential(name), "{name}");
        }
        for start in ["sk-", "sk_live_", "sk-or-v1-", "sk-ant-api03-"] {
            assert!(looks_like_credential(&format!("{start}0123456789abcdefghij")), "{start}");
        }
    }
}
