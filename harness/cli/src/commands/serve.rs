//! `serve`: the reference server.

use std::fmt::Write;

use mcp_assay_reference as reference;

use super::{Status, UsageError};
use crate::console;

#[derive(clap::Args)]
pub struct Arguments {
    /// Serve HTTP on this port of 127.0.0.1: Streamable HTTP at /mcp, and HTTP+SSE at /sse
    #[arg(long, value_name = "PORT")]
    http: Option<u16>,
    /// Take only access tokens from this issuer, such as that of `check --test-issuer`
    #[arg(long, value_name = "URL", requires = "http")]
    issuer: Option<String>,
    /// Switch on a fault
    #[arg(long, value_name = "NAME")]
    fault: Vec<String>,
    /// Switch on a legal oddity
    #[arg(long, value_name = "NAME")]
    variant: Vec<String>,
    /// List the faults and the variants
    #[arg(long)]
    list: bool,
}

pub fn serve(arguments: Arguments) -> Result<Status, UsageError> {
    if arguments.list {
        let faults = reference::faults().iter().map(|it| ("--fault", &it.name, &it.about));
        let variants = reference::variants().iter().map(|it| ("--variant", &it.name, &it.about));
        let mut text = String::new();
        for (flag, name, about) in faults.chain(variants) {
            let _ = writeln!(text, "{flag} {name}\n    {about}");
        }
        console::print(&text)?;
    } else {
        let options = reference::Options {
            http: arguments.http,
            issuer: arguments.issuer,
            faults: arguments.fault,
            variants: arguments.variant,
        };
        reference::serve(options).map_err(|error| UsageError(error.to_string()))?;
    }
    Ok(Status::Passed)
}
