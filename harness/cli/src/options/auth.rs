//! The options for signing in.

use serde::Deserialize;

#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(about = None, long_about = None)]
pub struct AuthOptions {
    /// Send the access token that this environment variable holds
    #[arg(long, value_name = "NAME", help_heading = "Signing in")]
    pub token_env: Option<String>,
    /// A registered client's id, or the URL of a client ID metadata document
    #[arg(long, value_name = "ID", help_heading = "Signing in")]
    pub client_id: Option<String>,
    /// The variable that holds the client's secret; outside `login`, this uses client credentials
    #[arg(long, value_name = "NAME", help_heading = "Signing in")]
    pub client_secret_env: Option<String>,
    /// The authorization server to trust, even at a private address
    #[arg(long, value_name = "URL", help_heading = "Signing in")]
    pub issuer: Option<String>,
    /// The scopes to ask for, with spaces between [default: those that the server names]
    #[arg(long, value_name = "SCOPES", help_heading = "Signing in")]
    pub scope: Option<String>,
    /// Be the issuer http://127.0.0.1:PORT, which the server is set to trust, and test with its tokens
    #[arg(long, value_name = "PORT", help_heading = "Signing in")]
    pub test_issuer: Option<std::num::NonZeroU16>,
    /// Register two throwaway clients with a 2025-03-26 server that is its own issuer, and test its grants
    #[arg(long, help_heading = "Signing in")]
    pub register_clients: bool,
}

impl AuthOptions {
    /// A way of signing in on the command line replaces the file's.
    pub fn over(self, file: Self) -> Self {
        let register_clients = self.register_clients || file.register_clients;
        if self.token_env.is_some() || self.test_issuer.is_some() {
            return Self { scope: self.scope.or(file.scope), register_clients, ..self };
        }
        let has_client = self.client_secret_env.is_some();
        Self {
            token_env: file.token_env.filter(|_| !has_client),
            test_issuer: file.test_issuer.filter(|_| !has_client),
            client_id: self.client_id.or(file.client_id),
            client_secret_env: self.client_secret_env.or(file.client_secret_env),
            issuer: self.issuer.or(file.issuer),
            scope: self.scope.or(file.scope),
            register_clients,
        }
    }

    /// The flags that say the same. None of them holds a secret.
    pub fn flags(&self) -> impl Iterator<Item = (&'static str, String)> {
        let flags = [
            ("token-env", self.token_env.clone()),
            ("client-id", self.client_id.clone()),
            ("client-secret-env", self.client_secret_env.clone()),
            ("issuer", self.issuer.clone()),
            ("scope", self.scope.clone()),
            ("test-issuer", self.test_issuer.map(|port| port.to_string())),
        ];
        flags.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    pub fn check(&self, url: Option<&url::Url>, is_fleet: bool) -> Result<(), String> {
        let ways = [self.token_env.is_some(), self.client_secret_env.is_some(), self.test_issuer.is_some()];
        let problem = match url {
            _ if is_fleet && self.register_clients => "--register-clients is for one server, not for --servers",
            _ if is_fleet && self.flags().next().is_some() => {
                "one way of signing in cannot serve all of --servers; use `login` for each"
            }
            None if self.flags().next().is_some() => {
                "signing in needs a URL; a stdio server gets its credentials with --env"
            }
            _ if ways.into_iter().filter(|it| *it).count() > 1 => {
                "choose one of --token-env, --client-secret-env and --test-issuer"
            }
            _ if self.client_secret_env.is_some() && (self.client_id.is_none() || self.issuer.is_none()) => {
                "--client-secret-env needs --client-id, and --issuer so that the server cannot choose who gets the secret"
            }
            _ if self.issuer.as_deref().is_some_and(|it| url::Url::parse(it).is_err()) => "--issuer takes a URL",
            _ => {
                return [&self.token_env, &self.client_secret_env]
                    .into_iter()
                    .flatten()
                    .try_for_each(|name| secret_in(name).map(drop));
            }
        };
        Err(problem.to_owned())
    }
}

pub fn secret_in(variable: &str) -> Result<String, String> {
    let value = std::env::var(variable).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
    // The name is not repeated, since it may be the secret itself, given by mistake.
    value.ok_or_else(|| {
        "the variable that --token-env or --client-secret-env names is not set; they take its name, not its value"
            .to_owned()
    })
}
