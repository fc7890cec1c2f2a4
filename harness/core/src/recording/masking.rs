//! Masks the credentials in traffic, including those that only the traffic reveals.

use std::{borrow::Cow, collections::VecDeque, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD};
use mcp_assay_schema::secret_names::holds_credential;
use regex::{Captures, Regex};

use super::entry::Body;
use crate::{
    MASK, Secrets,
    secrets::{is_plain_word, looks_like_credential},
};

/// Tokens rotate, so only the latest are looked for in what follows.
const MAX_LEARNED: usize = 32;
/// A shorter value could be a word of the protocol, which masking everywhere would garble.
const MIN_LEARNED_LENGTH: usize = 8;

/// A string member whose name could be a credential's, in JSON or in a string of JSON.
static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
    // Only a sieve, which spares most members the cost of a capture. `holds_credential` decides.
    let name = r#"[^"\\]*(?i-u:pass\w*|pwd|pat|secret|token|key|credentials?|auth\w*|cookie|sig\w*)"#;
    let plain = format!(r#""({name})" *: *"((?:[^"\\]|\\.)+)"#);
    let nested = format!(r#""({name})\\" *: *\\"((?:[^"\\]|\\[^"\\]|\\\\\\.)+)"#);
    Regex::new(&format!("{plain}|{nested}")).expect("a valid pattern")
});

/// How sure it is that a value is secret.
#[derive(Clone, Copy)]
enum Certainty {
    Sure,
    /// It may be a word, as in `{"password": "required"}` or a cookie's `consent=required`.
    Suspected,
}

pub struct Masker {
    given: Secrets,
    learned: VecDeque<(String, Certainty)>,
    /// Both of those.
    secrets: Secrets,
}

impl Masker {
    pub fn new(given: Secrets) -> Self {
        Self { secrets: given.clone(), given, learned: VecDeque::new() }
    }

    pub fn headers(&mut self, headers: &mut [(String, String)]) {
        for (name, value) in headers.iter_mut().filter(|(name, _)| holds_credential(name)) {
            // The attributes of a cookie, such as its domain, are no secrets.
            let cookie = value.split(';').next().filter(|_| name.eq_ignore_ascii_case("set-cookie"));
            let is_cookie = cookie.is_some() || name.eq_ignore_ascii_case("cookie");
            self.learn(cookie.unwrap_or(value), if is_cookie { Certainty::Suspected } else { Certainty::Sure });
            *value = MASK.to_owned();
        }
        for (_, value) in headers {
            *value = self.text(value).into_owned();
        }
    }

    pub fn path(&mut self, path: &str) -> String {
        let pairs = path.split(['?', '&']).filter_map(|pair| pair.split_once('='));
        pairs.filter(|(name, _)| holds_credential(name)).for_each(|(_, value)| self.learn(value, Certainty::Sure));
        self.text(path).into_owned()
    }

    pub fn body(&mut self, bytes: Vec<u8>) -> Body {
        match String::from_utf8(bytes) {
            Ok(text) => match self.text(&text) {
                Cow::Owned(masked) if masked != text => Body::Masked(masked),
                _ => Body::Text(text),
            },
            Err(error) => {
                let mut masked = Vec::new();
                for chunk in error.as_bytes().utf8_chunks() {
                    masked.extend_from_slice(self.text(chunk.valid()).as_bytes());
                    masked.extend_from_slice(chunk.invalid());
                }
                Body::Base64(STANDARD.encode(masked))
            }
        }
    }

    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let text = self.members(text);
        let mut secrets = self.secrets.clone();
        if looks_like_credential(&text) {
            let pieces = text.split(['"', '\\', ',', '\n']).filter(|piece| looks_like_credential(piece));
            pieces.take(MAX_LEARNED).for_each(|piece| secrets.add_found_in(piece));
        }
        match secrets.mask(&text) {
            Cow::Owned(masked) => masked.into(),
            Cow::Borrowed(_) => text,
        }
    }

    fn members<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        MEMBER.replace_all(text, |member: &Captures| {
            let (whole, [name, value]) = member.extract();
            let head = &whole[..whole.len() - value.len()];
            if !holds_credential(name) {
                return format!("{head}{}", self.members(value));
            }
            if !name.eq_ignore_ascii_case("key") && !is_plain_word(value) {
                self.learn(value, Certainty::Suspected);
            }
            format!("{head}{MASK}")
        })
    }

    fn learn(&mut self, value: &str, certainty: Certainty) {
        if value.len() < MIN_LEARNED_LENGTH || self.learned.iter().any(|(known, _)| known == value) {
            return;
        }
        self.learned.truncate(MAX_LEARNED - 1);
        self.learned.push_front((value.to_owned(), certainty));
        self.secrets = self.given.clone();
        for (value, certainty) in &self.learned {
            match certainty {
                Certainty::Sure => self.secrets.add_named("authorization", value),
                Certainty::Suspected => self.secrets.add_suspected(value),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_under_the_name_of_a_secret_garbles_no_later_message() {
        let mut masker = Masker::new(Secrets::default());
        for value in ["required", "is required", "input_required"] {
            assert_eq!(masker.text(&format!(r#"{{"password":"{value}"}}"#)), r#"{"password":"***"}"#);
        }
        masker.headers(&mut [("Cookie".to_owned(), "consent=required; id=abc123xyz".to_owned())]);
        assert_eq!(masker.text("input_required abc123xyz"), "input_required ***");
    }

    #[test]
    fn a_member_is_masked_whatever_else_its_name_holds() {
        let bodies = [
            r#"{"db.password":"hunter2222"}"#,
            r#"{"io.example/clé:token":"hunter2222"}"#,
            r#"{"githubPat":"hunter2222"}"#,
            r#"{"text":"{\"db.password\":\"hunter2222\"}"}"#,
            r#"{"auth_result":"{\"token\":\"hunter2222\"}"}"#,
        ];
        for body in bodies {
            let mut masker = Masker::new(Secrets::default());
            assert_eq!(masker.text(body), body.replace("hunter2222", MASK));
            assert_eq!(masker.text("it was hunter2222"), "it was ***", "{body}");
        }
    }
}
