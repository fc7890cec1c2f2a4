//! Sends one generator's episodes over one connection after another.

mod history;
mod solo;
mod suspicion;
mod traffic;

use std::{collections::VecDeque, rc::Rc, time::Duration};

use mcp_assay_core::{
    case::{ClientKind, Session},
    event::{SendId, Transport},
    protocol::List,
    session::{Company, Dice, Episode, Generator, Offer},
};
use mcp_assay_spec::Revision;

use self::{history::History, traffic::Flight};
use super::{Campaign, suspect::Suspect};
use crate::{
    client::{Client, Server, tool_refusal},
    runner::{
        explore::Explorer,
        lane::{Lane, Unopened},
        suite::borrow_annotations,
    },
    selection::any_matches,
};

/// Requests in flight: enough that the server never waits for us.
const WINDOW: usize = 64;
/// A quick server gets as many as it answers in this time.
const WINDOW_TIME: Duration = Duration::from_millis(20);
const MAX_WINDOW: usize = 384;
const HTTP_WINDOW: usize = 16;
/// Episodes that need the connection to themselves are saved up, since each empties the window.
const SAVED_UP: usize = 12;
/// They wait for this many others, or for sixteen windows.
const MAX_SAVING: usize = 1024;
/// The most episodes on one connection.
const LONGEST_TURN: u64 = 400_000;
/// A server that has no room left is replaced after this many episodes, and twice as many each time after.
const FIRST_WEAR: u64 = 400;
/// How many turns each revision gets when they share one job.
const TURNS: u32 = 2;
/// A pause this long is looked into. It doubles whenever the server turns out to have been busy.
const FIRST_PATIENCE: Duration = Duration::from_millis(400);

/// A hunter's place among the others.
pub struct Seat {
    pub revision: Revision,
    /// Its number among those of its revision.
    pub copy: usize,
    /// Its number among all, and how many there are.
    pub part: (usize, usize),
    /// There are fewer jobs than hunters.
    pub takes_turns: bool,
}

pub struct Hunter {
    campaign: Rc<Campaign>,
    server: Rc<Server>,
    seat: Seat,
    patience: Duration,
    wear: u64,
    generator: Option<Generator>,
    history: History,
    alone: VecDeque<Rc<Episode>>,
    /// The requests that are waited for, and those that take too long for that.
    window: VecDeque<Flight>,
    late: Vec<Flight>,
    last_reply: Duration,
    /// The second session, which lasts until the next one opens.
    visitor: Option<Rc<Client>>,
    /// The farewell's sends come after this one.
    farewell: Option<SendId>,
    /// Silences that were looked into already.
    overdue: Vec<SendId>,
    /// Waiting for the server to be free.
    suspects: Vec<Suspect>,
}

/// The connection cannot be used any further.
struct Spent;

impl Hunter {
    pub fn new(campaign: Rc<Campaign>, seat: Seat) -> Self {
        let server = campaign.server.clone();
        Self {
            patience: FIRST_PATIENCE.min(server.settings.timeout),
            history: History::among(seat.part.1),
            campaign,
            server,
            seat,
            wear: FIRST_WEAR,
            generator: None,
            alone: VecDeque::new(),
            window: VecDeque::new(),
            late: Vec::new(),
            last_reply: Duration::ZERO,
            visitor: None,
            farewell: None,
            overdue: Vec::new(),
            suspects: Vec::new(),
        }
    }

    pub async fn hunt(mut self, mut opened: Option<Rc<Client>>) {
        let (campaign, revision) = (self.campaign.clone(), self.seat.revision);
        loop {
            let _job = campaign.jobs.acquire().await;
            if campaign.is_over() {
                break;
            }
            let mut lane = Lane::new(&self.server, revision, Session::Main, ClientKind::Host);
            lane.adopt(opened.take());
            match self.open(&mut lane).await {
                Ok(client) => self.run_connection(&client).await,
                Err(Unopened(why)) if self.seat.copy > 0 => {
                    return self.server.note(revision, format!("a further copy of the server did not start: {why}"));
                }
                Err(Unopened(why)) => {
                    return drop(self.server.failure.set(format!("the server could not be fuzzed to the end: {why}")));
                }
            }
        }
        if let Some(unused) = opened {
            unused.close().await;
        }
    }

    async fn open(&mut self, lane: &mut Lane) -> Result<Rc<Client>, Unopened> {
        let Seat { revision, copy, part, .. } = self.seat;
        if self.generator.is_none() {
            borrow_annotations(&self.server, revision, lane).await;
            Explorer::new(&self.server, lane, revision).list_only().await?;
        }
        let began = self.server.hub.now();
        let (client, campaign) = (lane.client().await?, &self.campaign);
        campaign.clock.count_restart(self.server.hub.now() - began);
        let dice = || Dice::seeded(campaign.terms.seed, (copy * Revision::ALL.len() + revision as usize) as u64);
        self.generator.get_or_insert_with(|| Generator::new(offer(&client), dice(), part)).begin_session();
        // Over HTTP the server remembers what earlier connections did.
        if client.transport == Transport::Stdio {
            self.history.clear();
        }
        Ok(client)
    }

    fn generator(&mut self) -> &mut Generator {
        self.generator.as_mut().expect("a connection was opened")
    }

    /// Takes a turn on a connection, closes it, and leaves the server ready for the next.
    async fn run_connection(&mut self, client: &Client) {
        let campaign = self.campaign.clone();
        campaign.clock.begin_turn(self.server.hub.now());
        let turn = self.take_turn(client).await;
        campaign.clock.end_turn(self.server.hub.now());
        if turn.is_err() {
            self.look_into_loss(client);
        }
        self.part_from_visitor().await;
        self.part_from(client).await;
        // It would spoil the replay of all that follows it.
        self.farewell.take().inspect(|_| self.history.forget_latest());
        self.window.clear();
        self.late.clear();
        let needs_restart =
            client.tap.state().loss().is_some() || !self.suspects.is_empty() || self.generator().is_worn();
        for suspect in std::mem::take(&mut self.suspects) {
            campaign.examine(suspect).await;
        }
        if needs_restart && client.transport != Transport::Stdio && !campaign.is_over() {
            let began = self.server.hub.now();
            let _ = self.server.restart().await.map_err(|problem| self.server.failure.set(problem));
            campaign.clock.count_restart(self.server.hub.now() - began);
        }
    }

    async fn take_turn(&mut self, client: &Client) -> Result<(), Spent> {
        let (campaign, mut saving) = (self.campaign.clone(), 0);
        let (began, (most, ends)) = (self.server.hub.now(), self.length_of_turn());
        let mut window = window(client);
        for sent in 0..most {
            if campaign.is_over() || ends.is_some_and(|it| self.server.hub.now() > it) || !self.suspects.is_empty() {
                break;
            }
            if saving == 0 && sent > self.wear && self.generator().is_worn() {
                self.wear *= 2;
                break;
            }
            let episode = self.send_next(client, window).await?;
            saving += 1;
            if episode.is_introduction || self.alone.len() >= SAVED_UP || saving > MAX_SAVING.max(window * 16) {
                saving = 0;
                self.play_saved_up(client).await?;
                if campaign.is_timed() && client.transport == Transport::Stdio {
                    let answered = sent as f64 * WINDOW_TIME.div_duration_f64(self.server.hub.now() - began);
                    window = (answered as usize).clamp(WINDOW, MAX_WINDOW);
                }
            }
        }
        self.play_saved_up(client).await?;
        self.await_stragglers(client).await?;
        self.play_last_episode(client).await
    }

    /// Sends the next episode, or saves it up if it has to be played step by step.
    async fn send_next(&mut self, client: &Client, window: usize) -> Result<Rc<Episode>, Spent> {
        let episode = Rc::new(self.generator().next_episode());
        self.campaign.inputs.set(self.campaign.inputs.get() + 1);
        match episode.company {
            Company::Alone | Company::Waiting => self.alone.push_back(episode.clone()),
            Company::Pipelined | Company::Background => self.launch(client, &episode, window).await?,
        }
        Ok(episode)
    }

    /// In episodes, and as the time at which it ends.
    fn length_of_turn(&self) -> (u64, Option<Duration>) {
        let (terms, revisions) = (&self.campaign.terms, self.campaign.revisions.borrow().len() as u32);
        if !self.seat.takes_turns {
            return (LONGEST_TURN, None);
        }
        let most = terms.iterations.map_or(LONGEST_TURN, |all| all.div_ceil(revisions.into()).min(LONGEST_TURN));
        (most, terms.time.map(|time| self.server.hub.now() + time / TURNS / revisions))
    }

    async fn part_from_visitor(&mut self) {
        if let Some(visitor) = self.visitor.take() {
            self.part_from(&visitor).await;
        }
    }

    /// Closes the connection without waiting for what is still running.
    async fn part_from(&mut self, client: &Client) {
        self.overdue.retain(|send| client.look(*send, |it| it.connection != client.id()) == Some(true));
        client.close().await;
        self.take_alarms(client).await;
        // The server's end may have caused the rest, so they count when they come again.
        let mut dispatcher = self.server.hub.dispatcher();
        let moot = dispatcher.take_alarms(|it| it.connection == client.id());
        dispatcher.watch_again_for(&moot);
    }
}

fn window(client: &Client) -> usize {
    if client.transport == Transport::Stdio { WINDOW } else { HTTP_WINDOW }
}

fn offer(client: &Client) -> Offer {
    let (options, ledger) = (&client.server.settings.options, client.server.hub.ledger());
    let mut offer = Offer::new(&ledger, ledger.connection(client.id()), |list, name| match list {
        List::Tools => tool_refusal(options, &ledger, client.revision(), name).is_none(),
        List::Prompts => !any_matches(&options.deny_prompt, name),
        List::Resources | List::Templates => !any_matches(&options.deny_resource, name),
    });
    for (name, tool) in &options.tools {
        tool.arguments.iter().for_each(|arguments| offer.suggest(name, arguments.clone().into()));
    }
    offer
}
