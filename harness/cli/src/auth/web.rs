//! Requests to URLs that a server has named. A server must not be able to aim them at this machine
//! or its network, so each address is checked, and the connection is pinned to it.

use std::net::{IpAddr, SocketAddr};

use mcp_assay_core::{audit::is_loopback, event::ResponseHead, wire::SseDecoder};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use url::Url;

use crate::{
    settings::Settings,
    transport::{USER_AGENT, builder, cause, head_of},
};

const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reach {
    Loopback,
    Private,
    Public,
}

fn reach(address: IpAddr) -> Reach {
    match address.to_canonical() {
        address if address.is_loopback() || address.is_unspecified() => Reach::Loopback,
        IpAddr::V4(address) => match address.octets() {
            [0 | 10 | 224.., ..] | [100, 64..128, ..] | [169, 254, ..] | [172, 16..32, ..] => Reach::Private,
            [192, 168, ..] | [192, 0, 0, _] | [198, 18..20, ..] => Reach::Private,
            _ => Reach::Public,
        },
        IpAddr::V6(address) => match address.segments() {
            // NAT64 stands for the IPv4 address in its last bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] if reach(IpAddr::V4((address.to_bits() as u32).into())) == Reach::Public => {
                Reach::Public
            }
            // So do Teredo and 6to4, which no authorization server needs.
            [0x2001, 0, ..] | [0x2002, ..] => Reach::Private,
            [0x2000..0x4000, ..] => Reach::Public,
            _ => Reach::Private,
        },
    }
}

/// Only a server on this machine may name another on it.
fn may_contact(address: IpAddr, target_is_local: bool) -> bool {
    reach(address) == Reach::Public || (target_is_local && reach(address) == Reach::Loopback)
}

/// A client for one URL, which sends none of the user's headers and follows no redirect.
pub async fn client_for(url: &Url, settings: &Settings) -> Result<Client, String> {
    let named = settings.options.auth.issuer.as_deref().and_then(|it| Url::parse(it).ok());
    let is_target = settings.url.as_ref().is_some_and(|it| it.origin() == url.origin());
    let is_users_choice = is_target || named.is_some_and(|it| it.origin() == url.origin());
    if !(url.scheme() == "https" || (url.scheme() == "http" && (is_target || is_loopback(url)))) {
        return Err(format!("{url} is not an https URL"));
    }
    let mut builder = builder(url, &settings.certificates)?
        .user_agent(USER_AGENT)
        .http1_title_case_headers()
        .timeout(settings.timeout * 2);
    if !is_users_choice {
        let addresses = addresses_of(url).await?;
        if !addresses.iter().all(|it| may_contact(it.ip(), settings.is_local())) {
            return Err(format!(
                "{url} is at a private address, so it was not contacted; if you trust it, name it with --issuer"
            ));
        }
        builder = builder.resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
    }
    builder.build().map_err(|error| format!("cannot set up HTTP: {}", cause(&error)))
}

async fn addresses_of(url: &Url) -> Result<Vec<SocketAddr>, String> {
    let own = url.clone();
    let found =
        tokio::task::spawn_blocking(move || own.socket_addrs(|| None)).await.map_err(|error| error.to_string())?;
    found.map_err(|error| format!("cannot resolve {url}: {error}"))
}

/// The head, and the body as JSON. Of an event stream, that is the first response or question in it.
pub async fn exchange(request: RequestBuilder, reads_events: bool) -> Result<(ResponseHead, Value), String> {
    let mut response = request.send().await.map_err(|error| cause(&error))?;
    let (head, mut body, mut events) = (head_of(&response), Vec::new(), SseDecoder::default());
    while (reads_events || !head.is_event_stream())
        && let Some(chunk) = response.chunk().await.map_err(|error| cause(&error))?
    {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY_BYTES {
            return Err("the response is over 1 MiB".to_owned());
        }
        let frames = if head.is_event_stream() { events.push(&chunk) } else { Vec::new() };
        let mut messages = frames.iter().filter_map(|it| serde_json::from_slice::<Value>(&it.bytes).ok());
        if let Some(message) = messages.find(|it| it.get("id").is_some()) {
            return Ok((head, message));
        }
    }
    Ok((head, serde_json::from_slice(&body).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(address: &str) -> [bool; 2] {
        [false, true].map(|target_is_local| may_contact(address.parse().unwrap(), target_is_local))
    }

    #[test]
    fn only_a_local_server_may_name_loopback() {
        for address in ["127.0.0.1", "127.9.9.9", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1"] {
            assert_eq!(allowed(address), [false, true], "{address}");
        }
    }

    #[test]
    fn no_server_may_name_a_private_address() {
        let ipv4 = ["10.0.0.1", "172.31.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1", "0.1.2.3", "255.255.255.255"];
        let ipv6 = ["fd00::1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "64:ff9b::7f00:1", "2002:a00:1::"];
        for address in ipv4.into_iter().chain(ipv6) {
            assert_eq!(allowed(address), [false, false], "{address}");
        }
    }

    #[test]
    fn any_server_may_name_a_public_address() {
        for address in ["203.0.113.7", "172.32.0.1", "100.128.0.1", "2001:db8::1", "64:ff9b::cb00:7107"] {
            assert_eq!(allowed(address), [true, true], "{address}");
        }
    }
}
