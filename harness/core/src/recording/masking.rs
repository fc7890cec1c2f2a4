//! Masks the credentials in traffic, including those that only the traffic reveals.

use std::{borrow::Cow, collections::VecDeque, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD};
use regex::{Captures, Regex};

use super::entry::Body;
use crate::{
    MASK, Secrets,
    secrets::{holds_credential, looks_like_credential},
};

/// Tokens rotate, so only the latest are looked for in what follows.
const MAX_LEARNED: usize = 32;
/// A shorter value could be a word of the protocol, which masking everywhere would garble.
const MIN_LEARNED_LENGTH: usize = 8;

/// A string member whose name could be a credential's, in JSON or in a string of JSON.
static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(?i-u:[\w -]{0,40}(?:pass\w*|pwd|secret|token|key|credentials?|auth\w*|cookie|sig\w*))";
    let plain = format!(r#""({name})" *: *"((?:[^"\\]|\\.)+)"#);
    let nested = format!(r#""({name})\\" *: *\\"((?:[^"\\]|\\[^"\\]|\\\\\\.)+)"#);
    Regex::new(&format!("{plain}|{nested}")).expect("a valid pattern")
});

pub struct Masker {
    given: Secrets,
    learned: VecDeque<String>,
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
            self.learn(cookie.unwrap_or(value));
            *value = MASK.to_owned();
        }
        for (_, value) in headers {
            *value = self.text(value).into_owned();
        }
    }

    pub fn path(&mut self, path: &str) -> String {
        let pairs = path.split(['?', '&']).filter_map(|pair| pair.split_once('='));
        pairs.filter(|(name, _)| holds_credential(name)).for_each(|(_, value)| self.learn(value));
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
        let text = MEMBER.replace_all(text, |member: &Captures| {
            let (whole, [name, value]) = member.extract();
            if !holds_credential(name) {
                return whole.to_owned();
            }
            if !name.eq_ignore_ascii_case("key") {
                self.learn(value);
            }
            format!("{}{MASK}", &whole[..whole.len() - value.len()])
        });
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

    fn learn(&mut self, value: &str) {
        if value.len() < MIN_LEARNED_LENGTH || self.learned.iter().any(|known| known == value) {
            return;
        }
        self.learned.truncate(MAX_LEARNED - 1);
        self.learned.push_front(value.to_owned());
        self.secrets = self.given.clone();
        self.learned.iter().for_each(|value| self.secrets.add_named("authorization", value));
    }
}
