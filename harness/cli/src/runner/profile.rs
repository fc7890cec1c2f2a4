//! What the report says of a server itself.

use mcp_assay_core::shorten;
use mcp_assay_reports::{Profile, list};
use mcp_assay_spec::Revision;

use crate::{auth, client::Server};

pub fn of(server: &Server, revision: Revision) -> Option<Profile> {
    let (settings, ledger) = (&server.settings, server.hub.ledger());
    let catalog = Some(ledger.catalog(revision)).filter(|catalog| !catalog.complete.is_empty())?;
    let headers = list(settings.headers.keys(), usize::MAX);
    let variables = list(settings.launch.iter().flat_map(|launch| &launch.env).map(|(name, _)| name), usize::MAX);
    let admission = match &settings.url {
        None if variables.is_empty() => "none; it runs with all the rights of whoever starts it".to_owned(),
        None => format!("none; it runs with all the rights of whoever starts it, and was given {variables}"),
        Some(_) if let Some(way) = auth::describe(settings) => shorten(&settings.secrets.mask(&way), 1000),
        Some(_) if !headers.is_empty() => format!("it was sent {headers}"),
        Some(url) if settings.secrets.mask(url.as_str()) != url.as_str() => "a key in the URL".to_owned(),
        Some(_) => "none was needed to list what it offers".to_owned(),
    };
    let authorization = auth::demands(settings).map(|demands| demands + "; ").unwrap_or_default() + &admission;
    let transport = server.transport.get().as_str().to_owned();
    Some(Profile {
        target: settings.label(),
        transport,
        authorization,
        ..mcp_assay_core::profile(catalog, &settings.secrets)
    })
}
