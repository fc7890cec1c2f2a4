//! `login`: signs in to a protected server, and keeps the tokens for the other commands.

use std::rc::Rc;

use mcp_assay_core::shorten;

use super::{Status, UsageError, supervision::supervised};
use crate::{
    auth::{login, store},
    console,
    options::Options,
    settings::Settings,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Take the answer at http://127.0.0.1:PORT/callback [default: any free port]
    #[arg(long, value_name = "PORT")]
    callback_port: Option<u16>,
    /// Remove the stored login instead
    #[arg(long)]
    forget: bool,
    #[command(flatten)]
    options: Options,
}

pub fn login(Arguments { callback_port, forget, options }: Arguments) -> Result<Status, UsageError> {
    let settings = Rc::new(Settings::new(options.with_config()?)?);
    let url = settings.url.as_ref().ok_or_else(|| UsageError("`login` needs the server's URL".to_owned()))?;
    if forget {
        let was_there = store::forget(url).map_err(UsageError)?;
        console::mention(if was_there { "The login is removed." } else { "There is no login for that URL." });
        return Ok(Status::Passed);
    }
    let show = |page: &url::Url| console::mention(&format!("Open this page to sign in:\n{page}"));
    let outcome = supervised(&settings, async |server| {
        server.start().await?;
        let grant = login::login(&settings, url, callback_port.unwrap_or(0), show).await;
        server.stop().await;
        store::save(url, &grant?)
    })?;
    Ok(match outcome {
        Ok(Ok(path)) => {
            console::mention(&format!("Signed in. The login is kept in {}", path.display()));
            Status::Passed
        }
        Ok(Err(problem)) => {
            console::complain(&shorten(&settings.secrets.mask(&problem), 1000));
            Status::CouldNotTest
        }
        Err(interrupted) => interrupted,
    })
}
