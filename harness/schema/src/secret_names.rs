//! Which names stand for a secret. The more that a wrong guess costs, the stricter the test.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex::Regex;

/// Each of these speaks of a secret wherever it stands in a name.
pub(crate) const SECRET_WORDS: [&str; 10] =
    ["password", "passwd", "passphrase", "secret", "token", "credential", "authorization", "cookie", "apikey", "pat"];
/// A setting that ends in one of these only says something about a secret.
const ATTRIBUTES: [&str; 8] = ["file", "dir", "limit", "count", "size", "length", "ttl", "type"];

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

/// The same for a header or a member of a message, where masking too much does little harm.
pub fn holds_credential(name: &str) -> bool {
    let is_pat = || name.to_snake_case().rsplit('_').next() == Some("pat");
    is_surely_credential(name) || has_ending(name, &["-key", "-auth"]) || (has_ending(name, &["pat"]) && is_pat())
}

/// The same for a variable or an option. In a message, such a name as `issue_key` is mostly an id.
pub fn is_secret_setting(name: &str) -> bool {
    let spaced = name.to_snake_case();
    let words = Vec::from_iter(spaced.split('_'));
    let has_secret_word = words.iter().any(|word| *word == "key" || SECRET_WORDS.contains(word));
    let is_attribute = words.last().is_some_and(|last| ATTRIBUTES.contains(last));
    holds_credential(name)
        || has_ending(name, &["_auth"])
        || (has_secret_word && !is_attribute && !HARMLESS_NAME.is_match(name))
}

/// Whether a server that repeats a value of this name has given a credential away.
pub fn is_surely_credential(name: &str) -> bool {
    is_secret_name(name) || has_ending(name, &["authorization", "cookie"])
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    let end = |length: usize| name.get(name.len().checked_sub(length)?..);
    endings.iter().any(|ending| end(ending.len()).is_some_and(|end| end.eq_ignore_ascii_case(ending)))
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn a_setting_is_secret_by_any_of_its_words() {
        for name in ["AZURE_PAT", "pat", "SECRET_KEY_BASE", "stripeKey", "TOKEN_2", "NPM_AUTH"] {
            assert!(is_secret_setting(name), "{name}");
        }
        for name in ["PATH", "COMPAT", "token-file", "max-tokens", "page_token", "KEYBOARD", "SSH_AUTH_SOCK"] {
            assert!(!is_secret_setting(name), "{name}");
        }
    }
}
