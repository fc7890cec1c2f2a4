//! Replaces real hosts and addresses with reserved ones, which lead nowhere.

use std::net::{IpAddr, SocketAddr};

use serde_json::Value;

use super::role::{Role, is_in};

pub(super) const HOST: &str = "example.invalid";
pub(super) const URL: &str = "https://example.invalid/";
pub(super) const EMAIL: &str = "test@example.invalid";
pub(super) const IPV4: &str = "192.0.2.1";
pub(super) const IPV6: &str = "2001:db8::1";

const NETWORK_SCHEMES: &str = "http https ws wss ftp ftps sftp ssh git tcp udp grpc smtp ldap s3 gs \
    postgres postgresql mysql mongodb redis amqp bolt neo4j socks5 rediss amqps ldaps smtps imap imaps mssql \
    sqlserver mariadb mqtt mqtts nats kafka rtsp smb";
/// Endings that mark a bare word as a host. Not `.md`, `.py` or `.sh`: those are mostly files.
const COMMON_DOMAINS: &str = "com org net edu gov io dev ai app co uk de cn local internal";

/// `text` with a reserved name for every host that we can recognise in it.
pub(super) fn text(text: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || "\"'`<>(),;=|".contains(c);
    let pieces = text.split_inclusive(is_separator).map(|piece| {
        let word = piece.trim_end_matches(is_separator);
        let word = word.trim_end_matches('.');
        replacement(word).map_or(piece.to_owned(), |new| new + &piece[word.len()..])
    });
    pieces.collect()
}

/// Like [`text`], but `None` if it stands for an address and even then is no reserved one.
pub(super) fn text_for(role: Role, original: &str) -> Option<String> {
    let text = self::text(original);
    let is_safe = match role {
        // What has a scheme and kept its authority is the server's own, as in `orders://1`.
        Role::Url if text.contains("://") || text.starts_with("data:") => true,
        _ if role.is_address() => is_reserved(host_of(&text)),
        _ => true,
    };
    is_safe.then_some(text)
}

/// `value` with [`text`] applied to every string.
pub(super) fn value(value: &Value) -> Value {
    match value {
        Value::String(string) => text(string).into(),
        Value::Array(items) => items.iter().map(self::value).collect(),
        Value::Object(members) => members.iter().map(|(name, member)| (name.clone(), self::value(member))).collect(),
        other => other.clone(),
    }
}

/// Where the last of our reserved hosts in `text` ends.
pub(super) fn end_of_host(text: &str) -> Option<usize> {
    let ends = [".invalid", "192.0.2.", "2001:db8:", "2001:0DB8:"].into_iter().filter_map(|mark| {
        let end = text.rfind(mark)? + mark.len();
        Some(text[end..].find(['/', ' ']).map_or(text.len(), |rest| end + rest))
    });
    ends.max()
}

fn replacement(word: &str) -> Option<String> {
    let (scheme, rest) = word.split_once("://").unwrap_or(("", word));
    let prefix = &word[..word.len() - rest.len()];
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let host = host_of(authority);
    if host.is_empty() || is_reserved(host) {
        return None;
    }
    let new = match host.parse::<IpAddr>() {
        Ok(IpAddr::V4(_)) => IPV4,
        Ok(IpAddr::V6(_)) if scheme.is_empty() => IPV6,
        Ok(IpAddr::V6(_)) => HOST,
        Err(_) => {
            let host = host.to_lowercase();
            let ending = host.rsplit_once('.').map(|(_, ending)| ending);
            let is_mailbox =
                authority.contains('@') && ending.is_some_and(|ending| ending.chars().all(char::is_alphabetic));
            let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            let is_real = host == "localhost"
                || (has_port && !scheme.is_empty())
                || is_mailbox
                || ending.is_some_and(|ending| is_in(COMMON_DOMAINS, ending))
                || scheme.to_lowercase().split([':', '+']).any(|part| is_in(NETWORK_SCHEMES, part));
            is_real.then_some(HOST)?
        }
    };
    // A mailbox keeps its local part; a URL loses its credentials.
    let user = authority.rfind('@').filter(|_| scheme.is_empty()).map_or("", |at| &authority[..=at]);
    Some(format!("{prefix}{user}{new}{tail}"))
}

/// The host in `[user@]host[:port]`.
fn host_of(authority: &str) -> &str {
    let host = authority.rsplit('@').next().unwrap_or(authority);
    match host.rsplit_once(':') {
        _ if host.parse::<IpAddr>().is_ok() => host,
        Some((name, _)) if host.parse::<SocketAddr>().is_ok() || !name.contains(':') => name,
        _ => host,
    }
    .trim_matches(['[', ']'])
}

fn is_reserved(host: &str) -> bool {
    match host.parse() {
        Ok(IpAddr::V4(address)) => address.is_documentation(),
        Ok(IpAddr::V6(address)) => address.segments().starts_with(&[0x2001, 0xdb8]),
        Err(_) => host.ends_with(".invalid"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_replaced_under_any_scheme_that_leads_to_one() {
        assert_eq!(text("mqtt://broker.lan couchbase://db.prod:8091/a"), format!("mqtt://{HOST} couchbase://{HOST}/a"));
        assert_eq!(text("orders://1 at noon:30"), "orders://1 at noon:30");
    }
}
