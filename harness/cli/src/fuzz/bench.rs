//! Plays scripts as `mcp-assay run` would, on a server and a judge that know nothing of the hunt.

use std::{rc::Rc, time::Duration};

use mcp_assay_core::{
    Alarm,
    case::{self, Case, ClientKind, Session, Variables, to_yaml},
    event::{EventKind, Transport},
    ledger::Fate,
    session::Script,
};
use mcp_assay_reports::Outcome;
use mcp_assay_spec::Revision;

use super::shell;
use crate::{
    client::{Client, Server, tool_refusal},
    options::Time,
    runner::{
        explore::Explorer,
        lane::{Lane, Unopened},
        play::Job,
    },
    settings::Settings,
};

/// How often a script that is being played is checked for having failed already.
const GLANCE: Duration = Duration::from_millis(50);

/// In timeouts.
const LONGEST_PLAY: u32 = 5;

pub struct Bench<'a> {
    hunted: &'a Server,
    revision: Revision,
    timeout: Duration,
    client: Option<Rc<Client>>,
    /// The `params` of a call that the last script never had a reply to.
    pub unanswered: Option<serde_json::Value>,
}

/// A script that drew an alarm.
#[derive(Clone)]
pub struct Shown {
    pub script: Script,
    pub alarm: Alarm,
    /// A shell script that sends the same bytes.
    pub shell: String,
    /// The `params` of the request that the alarm is about.
    pub culprit: Option<serde_json::Value>,
    /// The alarm came only when the connection closed.
    pub needs_closing: bool,
    /// The longest that a tool, prompt or resource took to answer.
    pub usual: Duration,
}

/// Not as a user's own, so that the safe defaults hold for whatever shrinking makes of it.
pub fn job(case: Case) -> Job {
    Job { case: Rc::new(case), variants: vec![Variables::default()], is_users: false, needs_the_server_alone: false }
}

fn is_usable(client: &Rc<Client>) -> bool {
    client.check_alive().is_ok() && !client.tap.state().closed
}

impl<'a> Bench<'a> {
    pub fn new(hunted: &'a Server, revision: Revision) -> Self {
        Self { hunted, revision, timeout: hunted.settings.timeout, client: None, unanswered: None }
    }

    /// Whether the next script meets a server that has seen none.
    pub fn is_fresh(&self) -> bool {
        !self.client.as_ref().is_some_and(is_usable)
    }

    /// Ends the server, so that the next script meets a fresh one, which gets this timeout.
    pub async fn reset(&mut self, timeout: Duration) {
        self.timeout = timeout;
        if let Some(client) = self.client.take() {
            client.tap.feed(EventKind::Confirming(false));
            client.close().await;
            client.server.stop().await;
        }
    }

    /// Plays the script, and says whether it drew an alarm that is `wanted`. Some rules speak only
    /// when a connection closes, which it does afterwards if `closes`.
    pub async fn play(
        &mut self,
        script: &Script,
        closes: bool,
        wanted: impl Fn(&Alarm) -> bool,
    ) -> Result<Option<Shown>, Unopened> {
        let client = self.client().await?;
        let (server, first) = (&client.server, client.server.hub.next_id());
        // Through the text, so that what is confirmed is what will be saved.
        let text = to_yaml(&script.cases("trial", "", self.revision, client.transport), &server.settings.secrets);
        let cases = case::parse(&text).unwrap_or_else(|_| script.cases("trial", "", self.revision, client.transport));
        let mut alarms = Vec::new();
        // Each further request that hangs would cost another timeout.
        let has_failed = async {
            while !alarms.iter().any(|it: &Alarm| it.outcome == Outcome::Fail) {
                tokio::time::sleep(GLANCE).await;
                alarms.extend(server.hub.dispatcher().take_alarms(&wanted));
            }
        };
        tokio::select! {
            biased;
            () = self.play_cases(&client, cases) => {}
            () = has_failed => {}
            () = tokio::time::sleep(self.hunted.settings.timeout * LONGEST_PLAY) => {}
        }
        let mut is_shown = || {
            alarms.extend(server.hub.dispatcher().take_alarms(&wanted));
            !alarms.is_empty()
        };
        if !is_shown() {
            client.collect_silences().await;
        }
        let needs_closing = closes && !is_shown();
        if needs_closing {
            client.close().await;
        }
        is_shown();
        // A dying server cuts its responses short, and its death is the finding.
        let was_cut = |it: &Alarm| {
            !it.rule.starts_with("robustness/")
                && it.send.and_then(|send| client.look(send, |it| it.fate)?) == Some(Fate::Cut)
        };
        if !needs_closing && alarms.iter().any(was_cut) && client.fence().await.is_err() {
            alarms.retain(|it| !was_cut(it));
        }
        let alarm = alarms.into_iter().min_by_key(|it| it.outcome);
        self.unanswered = (server.hub.ledger().exchanges())
            .find(|it| it.id.0 > first && it.fate == Some(Fate::Silent) && it.is_sound() && it.runs_application())
            .map(|it| it.params().clone());
        server.hub.dispatcher().watch();
        let usual = server.hub.ledger().exchanges().filter(|it| it.runs_application()).filter_map(|it| it.took()).max();
        Ok(alarm.map(|alarm| Shown {
            needs_closing,
            usual: usual.unwrap_or_default(),
            script: script.clone(),
            shell: shell::script(&client, first),
            culprit: alarm.send.and_then(|send| client.look(send, |it| it.params().clone())),
            alarm,
        }))
    }

    /// A second session lasts until the next one opens, as it does under `run`.
    async fn play_cases(&self, client: &Client, cases: Vec<Case>) {
        let mut lane = Lane::new(&client.server, self.revision, Session::Fresh, ClientKind::Host);
        for case in cases {
            if case.session == Session::Main {
                job(case).play(client).await;
                continue;
            }
            lane.close().await;
            if let Ok(other) = lane.client().await {
                other.tap.feed(EventKind::Confirming(true));
                job(case).play(&other).await;
            }
        }
        lane.close().await;
    }

    async fn client(&mut self) -> Result<Rc<Client>, Unopened> {
        if let Some(client) = self.client.clone().filter(is_usable) {
            return Ok(client);
        }
        self.reset(self.timeout).await;
        let server = self.server()?;
        server.hub.dispatcher().watch();
        let mut lane = Lane::new(&server, self.revision, Session::Main, ClientKind::Host);
        let opened = async {
            server.start().await.map_err(Unopened)?;
            Explorer::new(&server, &mut lane, self.revision).list_only().await?;
            lane.client().await
        };
        let opened = opened.await;
        if opened.is_err() {
            server.stop().await;
        }
        let client = self.client.insert(opened?);
        client.tap.feed(EventKind::Confirming(true));
        Ok(client.clone())
    }

    fn server(&self) -> Result<Rc<Server>, Unopened> {
        let (hunted, mut options) = (self.hunted, self.hunted.settings.options.clone());
        options.timeout = Some(Time(self.timeout));
        if self.revision == Revision::V2024_11_05 {
            // That revision has no annotations, and the hunt has borrowed them already.
            let ledger = hunted.hub.ledger();
            let is_permitted =
                |name: &&String| tool_refusal(&hunted.settings.options, &ledger, self.revision, name).is_none();
            let names = ledger.catalog(self.revision).tools.keys().filter(is_permitted);
            options.allow_tool.extend(names.filter(|name| !name.contains(['*', '?'])).cloned());
        }
        let mut settings = Settings::new(options).map_err(|error| Unopened(error.0))?;
        (settings.credentials, settings.secrets) =
            (hunted.settings.credentials.clone(), hunted.settings.secrets.clone());
        let mut server = Server::new(Rc::new(settings));
        let own = Rc::get_mut(&mut server).expect("it was just made");
        (own.transport, own.url, own.throttle) =
            (hunted.transport.clone(), hunted.url.clone(), hunted.throttle.clone());
        (own.quirks.ignores_ping, own.quirks.wants_bare_client) =
            (hunted.quirks.ignores_ping.clone(), hunted.quirks.wants_bare_client.clone());
        // A short timeout must not cut the start short.
        let start_time = hunted.start_time.get().map(|usual| usual.max(hunted.settings.timeout / 5));
        own.start_time =
            start_time.filter(|_| own.transport.get() == Transport::Stdio || own.settings.launch.is_some()).into();
        Ok(server)
    }
}
