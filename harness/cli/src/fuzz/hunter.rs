//! Sends one generator's episodes over one connection after another, and watches what comes of them.

use std::{collections::VecDeque, rc::Rc, time::Duration};

use mcp_assay_core::{
    Alarm,
    case::{Case, Profile, Session, Step, Variables},
    event::{Ending, EventKind, How, SendId, Transport},
    ledger::{Exchange, Fate, Form, Ledger},
    protocol::{FIRST_FENCE_ID, List},
    session::{Company, Dice, Episode, Generator, Offer},
};
use mcp_assay_reports::Outcome;
use mcp_assay_spec::Revision;

use super::{
    Campaign,
    bench::job,
    suspect::{Sign, Suspect},
};
use crate::{
    client::{Body, Client, Server, tool_refusal},
    runner::{
        explore::Explorer,
        lane::{Lane, Unopened},
        suite::borrow_annotations,
    },
    settings::any_matches,
};

/// Requests in flight: enough that the server never waits for us. Half are replaced at a time.
const WINDOW: usize = 64;
const HTTP_WINDOW: usize = 16;
/// Episodes that need the connection to themselves are saved up, since each empties the window.
const SAVED_UP: usize = 12;
const MAX_SAVING: usize = 1024;
const MAX_HISTORY: usize = 6000;
const MAX_STRAGGLERS: usize = 48;
/// A connection lasts for this many episodes at first, and four times as many each time after.
const FIRST_EPOCH: usize = 6000;
const LONGEST_EPOCH: usize = 400_000;
/// How many turns each revision gets when they share one job.
const TURNS: u32 = 4;
/// A pause this long is looked into. It doubles whenever the server turns out to have been busy.
const FIRST_PATIENCE: Duration = Duration::from_millis(400);
/// What was slow from the first gets this many times as long.
const SLOW_PATIENCE: u32 = 3;
/// What an episode pays for ending the server, so that it seldom does so again.
const RESTART_COST: Duration = Duration::from_millis(400);

pub struct Hunter {
    campaign: Rc<Campaign>,
    server: Rc<Server>,
    revision: Revision,
    part: (usize, usize),
    takes_turns: bool,
    patience: Duration,
    generator: Option<Generator>,
    /// With the first id that each could have used.
    history: VecDeque<(SendId, Rc<Episode>)>,
    alone: VecDeque<Rc<Episode>>,
    window: VecDeque<Flight>,
    last_reply: Duration,
    /// Silences that were looked into already.
    overdue: Vec<SendId>,
    /// Waiting for the server to be free.
    suspects: Vec<Suspect>,
}

struct Flight {
    send: SendId,
    episode: Rc<Episode>,
    step: usize,
}

/// The connection cannot be used any further.
struct Spent;

impl Hunter {
    pub fn new(campaign: Rc<Campaign>, revision: Revision, part: (usize, usize), takes_turns: bool) -> Self {
        let (generator, history, alone, window, last_reply, overdue, suspects) = Default::default();
        let server = campaign.server.clone();
        let patience = FIRST_PATIENCE.min(server.settings.timeout);
        Self {
            campaign,
            server,
            revision,
            part,
            takes_turns,
            patience,
            generator,
            history,
            alone,
            window,
            last_reply,
            overdue,
            suspects,
        }
    }

    pub async fn hunt(mut self, mut opened: Option<Rc<Client>>) {
        let (campaign, mut epoch) = (self.campaign.clone(), FIRST_EPOCH);
        loop {
            let _job = campaign.jobs.acquire().await;
            if campaign.is_over() {
                break;
            }
            let mut lane = Lane::new(&self.server, self.revision, Session::Main, Profile::Host);
            lane.adopt(opened.take());
            let client = match self.open(&mut lane).await {
                Ok(client) => client,
                Err(Unopened(why)) if self.part.0 > 0 => {
                    return self
                        .server
                        .note(self.revision, format!("a further copy of the server did not start: {why}"));
                }
                Err(Unopened(why)) => {
                    return drop(self.server.failure.set(format!("the server could not be fuzzed to the end: {why}")));
                }
            };
            match self.run(&client, epoch).await {
                Ok(()) => epoch = (epoch * 4).min(LONGEST_EPOCH),
                Err(Spent) => self.look_into_loss(&client),
            }
            self.part_from(&client).await;
            let was_lost = client.tap.state().loss().is_some();
            self.listen(&client).await;
            let needs_restart = was_lost || !self.suspects.is_empty();
            for suspect in std::mem::take(&mut self.suspects) {
                campaign.examine(suspect).await;
            }
            if needs_restart && client.transport != Transport::Stdio && !campaign.is_over() {
                let _ = self.server.restart().await.map_err(|problem| self.server.failure.set(problem));
            }
        }
        if let Some(unused) = opened {
            unused.close().await;
        }
    }

    async fn open(&mut self, lane: &mut Lane) -> Result<Rc<Client>, Unopened> {
        if self.generator.is_none() {
            borrow_annotations(&self.server, self.revision, lane).await;
            Explorer::new(&self.server, lane, self.revision).list_only().await?;
        }
        let client = lane.client().await?;
        let (campaign, (copy, _)) = (&self.campaign, self.part);
        campaign.started.set(campaign.started.get().or(Some(self.server.hub.now())));
        let dice = || Dice::seeded(campaign.terms.seed, (copy * Revision::ALL.len() + self.revision as usize) as u64);
        self.generator.get_or_insert_with(|| Generator::new(offer(&client), dice(), self.part)).begin_session();
        // Over HTTP the server remembers what earlier connections did.
        if client.transport == Transport::Stdio {
            self.history.clear();
        }
        Ok(client)
    }

    fn generator(&mut self) -> &mut Generator {
        self.generator.as_mut().expect("a connection was opened")
    }

    async fn run(&mut self, client: &Client, epoch: usize) -> Result<(), Spent> {
        let (campaign, mut saving) = (self.campaign.clone(), 0);
        let window = if client.transport == Transport::Stdio { WINDOW } else { HTTP_WINDOW };
        let turn = campaign
            .terms
            .time
            .filter(|_| self.takes_turns)
            .map(|time| time / TURNS / campaign.revisions.borrow().len() as u32);
        let turn_ends = turn.map(|turn| self.server.hub.now() + turn);
        for _ in 0..epoch {
            if campaign.is_over() || turn_ends.is_some_and(|it| self.server.hub.now() > it) || !self.suspects.is_empty()
            {
                break;
            }
            let is_first = self.generator().is_introducing();
            let episode = Rc::new(self.generator().next_episode());
            campaign.inputs.set(campaign.inputs.get() + 1);
            match episode.company {
                Company::Alone => self.alone.push_back(episode),
                _ => self.launch(client, episode).await,
            }
            saving += 1;
            if is_first || self.alone.len() >= SAVED_UP || saving > MAX_SAVING {
                saving = 0;
                self.play_saved_up(client).await?;
            } else if self.window.len() >= window {
                self.land(client, window / 2).await?;
            }
        }
        self.play_saved_up(client).await?;
        // What is still running gets its time to show as a hang.
        let is_due = |it: &Exchange| {
            it.is_sound()
                && it.runs_application()
                && it.cancelled.is_none()
                && !it.was_dropped()
                && !self.overdue.contains(&it.id)
        };
        if !client.tap.within(self.patience * SLOW_PATIENCE, |ledger| !ledger.pending(client.id()).any(is_due)).await {
            self.check_pulse(client).await?;
        }
        self.review_stragglers(client).await
    }

    fn remember(&mut self, episode: &Rc<Episode>) {
        if self.history.len() == MAX_HISTORY {
            self.history.pop_front();
        }
        self.history.push_back((SendId(self.server.hub.next_id()), episode.clone()));
    }

    fn episode_of(&self, send: SendId) -> Option<usize> {
        self.history.partition_point(|(first, _)| *first < send).checked_sub(1)
    }

    async fn launch(&mut self, client: &Client, episode: Rc<Episode>) {
        self.remember(&episode);
        for (index, step) in episode.steps.iter().enumerate() {
            let params = step.params.as_ref().and_then(|params| Variables::default().fill(params).ok());
            let message = client.request(step.request.as_deref().unwrap_or_default(), params);
            let send = client.send(Body::Json(message).into()).await.filter(|_| episode.company == Company::Pipelined);
            self.window.extend(send.map(|send| Flight { send, episode: episode.clone(), step: index }));
        }
    }

    /// Waits for the oldest requests until `rest` are left. In order, so that a run can be repeated.
    async fn land(&mut self, client: &Client, rest: usize) -> Result<(), Spent> {
        let (hub, is_timed) = (self.server.hub.clone(), self.campaign.is_timed());
        while self.window.len() > rest {
            let send = self.window[0].send;
            let is_settled = |ledger: &Ledger| ledger.exchange(send).is_none_or(|it| it.fate.is_some());
            if !is_settled(&hub.ledger()) {
                // Waking once for many replies costs less.
                let last = self.window[self.window.len() - rest - 1].send;
                let have_come =
                    |ledger: &Ledger| ledger.exchange(last).is_none_or(|it| it.fate.is_some()) && is_settled(ledger);
                let heard = client.tap.state().last_reply;
                if !self.await_replies(client, send, have_come).await && !is_settled(&hub.ledger()) {
                    if client.tap.state().last_reply != heard
                        && hub.now() < self.sent_at(send) + self.server.settings.timeout / 5
                    {
                        continue;
                    }
                    self.check_pulse(client).await?;
                }
            }
            if client.look(send, |it| it.fate == Some(Fate::Cut)) == Some(true) {
                client.fence().await.map_err(|_| Spent)?;
            }
            let Some(Flight { episode, step, .. }) = self.window.pop_front() else { break };
            let ledger = hub.ledger();
            let Some(exchange) = ledger.exchange(send) else { continue };
            // The time for which it held up the others.
            let answered = exchange.settled.map_or(hub.now(), |it| it.at);
            let took = answered.saturating_sub(exchange.sent.at.max(self.last_reply));
            self.last_reply = self.last_reply.max(answered);
            self.generator().observe(&episode, step, exchange);
            if is_timed {
                self.generator().charge(&episode, took);
            }
        }
        self.listen(client).await;
        self.review_stragglers(client).await
    }

    fn sent_at(&self, send: SendId) -> Duration {
        self.server.hub.ledger().exchange(send).map_or(Duration::ZERO, |it| it.sent.at)
    }

    async fn await_replies(&self, client: &Client, send: SendId, have_come: impl Fn(&Ledger) -> bool) -> bool {
        // A stream that was closed early has to be resumed.
        if client.transport == Transport::Http {
            let waited = self.server.hub.now().saturating_sub(self.sent_at(send));
            return client.reply_by(send, Some(self.patience.max(waited))).await.unwrap_or(false);
        }
        client.tap.until(self.sent_at(send).max(self.last_reply) + self.patience, have_come).await
    }

    /// Gives up on a server that does not answer soon. The bench then gives it the full timeout.
    async fn check_pulse(&mut self, client: &Client) -> Result<(), Spent> {
        client.check_alive().map_err(|_| Spent)?;
        let method =
            client.list_method().filter(|_| self.server.ignores_ping.get()).unwrap_or(client.cheapest_method());
        let mut message = client.request(method, None);
        message["id"] = (FIRST_FENCE_ID + self.server.hub.next_id().cast_signed()).into();
        let send = client.send(Body::Json(message).into()).await.ok_or(Spent)?;
        if client.reply_by(send, Some(self.patience)).await.map_err(|_| Spent)? {
            return Ok(());
        }
        client.tap.feed(EventKind::Ended(Ending { how: How::Stuck(self.patience), stderr: String::new() }));
        Err(Spent)
    }

    async fn play_saved_up(&mut self, client: &Client) -> Result<(), Spent> {
        self.land(client, 0).await?;
        while let Some(episode) =
            self.alone.pop_front().filter(|_| self.campaign.terms.iterations.is_some() || !self.campaign.is_over())
        {
            self.remember(&episode);
            let started = self.server.hub.now();
            let outcome = self.play(client, &episode).await;
            if self.campaign.is_timed() {
                let took = self.server.hub.now() - started;
                self.generator().charge(&episode, took);
            }
            outcome?;
            self.listen(client).await;
        }
        Ok(())
    }

    async fn play(&mut self, client: &Client, episode: &Rc<Episode>) -> Result<(), Spent> {
        let job = job(Case { steps: episode.steps.clone(), ..Case::default() });
        let (mut visit, profile) = (None, client.profile.get());
        let playing = async {
            if episode.session == Session::Main {
                return job.play(client).await.sends;
            }
            if let Ok(other) = Lane::new(&client.server, client.revision(), Session::Fresh, profile).client().await {
                job.play(visit.insert(other)).await;
            }
            Vec::new()
        };
        // A step waits for the whole timeout, which is for the bench to do.
        let sends = tokio::time::timeout(self.patience * 2, playing).await;
        client.answering.take();
        if let Some(other) = visit {
            self.part_from(&other).await;
            self.listen(&other).await;
        }
        match sends.as_deref() {
            Ok([send, ..]) if episode.steps.len() == 1 => {
                client.look(*send, |it| self.generator().observe(episode, 0, it));
            }
            Ok(_) => {}
            Err(_) => self.check_pulse(client).await?,
        }
        client.check_alive().map_err(|_| Spent)
    }

    /// Settles what will not be answered any more, and suspects what should have been.
    async fn review_stragglers(&mut self, client: &Client) -> Result<(), Spent> {
        let (now, timeout) = (self.server.hub.now(), self.server.settings.timeout);
        let newest = client.tap.state().newest_answered;
        let is_old = |it: &&Exchange| now > it.sent.at + self.patience && Some(it.id) < newest;
        let describe = |it: &Exchange| {
            let is_owed = it.request.form == Form::Call && it.request.is_legal();
            let is_excused =
                it.cancelled.is_some() || it.was_dropped() || it.is_listen() || it.request.form == Form::Bodiless;
            let has_stirred = it.related.last().is_some_and(|last| now < last.at.at + self.patience);
            (it.id, now - it.sent.at, is_owed, is_excused || has_stirred, it.cancelled.is_some() || it.was_dropped())
        };
        let old: Vec<_> = self.server.hub.ledger().pending(client.id()).take_while(is_old).map(describe).collect();
        for (send, age, is_owed, is_excused, is_given_up) in old {
            let culprit = self.episode_of(send).map(|index| self.history[index].1.clone());
            let is_slow = culprit.as_ref().is_none_or(|it| it.steps.iter().any(|step| self.generator().is_slow(step)));
            match () {
                () if is_given_up && age > timeout => client.tap.feed(EventKind::Abandoned { send }),
                () if is_excused || self.overdue.contains(&send) => {}
                () if !is_owed => client.tap.feed(EventKind::Deadline { send }),
                () if is_slow && age < self.patience * SLOW_PATIENCE => {}
                () => {
                    self.overdue.push(send);
                    self.suspect(Sign::Silence, None, Some(send)).await;
                }
            }
        }
        // They stay open, or a late reply would look like one that nobody asked for.
        if self.overdue.len() > MAX_STRAGGLERS { Err(Spent) } else { client.check_alive().map_err(|_| Spent) }
    }

    /// Takes up what the rules have said. A loss is looked into by itself.
    async fn listen(&mut self, client: &Client) {
        let is_lost = client.tap.state().loss().is_some();
        let is_ours = |it: &Alarm| it.connection == client.id() && !(is_lost && it.needs_confirming);
        let alarms = self.server.hub.dispatcher().take_alarms(is_ours);
        for alarm in alarms {
            let send = alarm.send;
            self.suspect(Sign::Breach, Some(alarm), send).await;
        }
    }

    fn look_into_loss(&mut self, client: &Client) {
        let Some(how) = client.tap.state().loss().map(|ending| ending.how.clone()) else { return self.window.clear() };
        let is_open = |flight: &Flight| client.look(flight.send, |it| it.reply().is_none()) == Some(true);
        let unanswered: Vec<_> = std::mem::take(&mut self.window).into_iter().filter(is_open).collect();
        let latest = self.history.back().map(|(first, _)| SendId(first.0 + 1));
        let send = unanswered.first().map(|flight| flight.send).or(latest);
        let is_death = |it: &Alarm| it.connection == client.id() && it.needs_confirming;
        let alarms = self.server.hub.dispatcher().take_alarms(is_death);
        let alarm = alarms.into_iter().find(|it| it.rule.starts_with("robustness/"));
        let sign = if matches!(how, How::Stuck(_)) { Sign::Silence } else { Sign::Death };
        let mut suspect = self.describe(sign, alarm, send);
        suspect.history = self.history.iter().map(|(_, episode)| episode.clone()).collect();
        if let Some(culprit) = &suspect.culprit {
            self.generator().charge(culprit, RESTART_COST);
        }
        // The others never had their turn.
        let is_innocent =
            |it: &&Flight| it.step == 0 && suspect.culprit.as_ref().is_none_or(|own| !Rc::ptr_eq(own, &it.episode));
        self.alone.extend(unanswered.iter().filter(is_innocent).map(|flight| flight.episode.clone()));
        // A server that we cannot restart may be gone for good, whatever has been seen before.
        if self.campaign.findings.admit(&suspect) || self.server.settings.launch.is_none() {
            self.suspects.push(suspect);
        } else if sign == Sign::Silence && self.campaign.findings.was_only_slow(&suspect) {
            self.patience = (self.patience * 2).min(self.server.settings.timeout);
        }
    }

    fn describe(&mut self, sign: Sign, alarm: Option<Alarm>, send: Option<SendId>) -> Suspect {
        let place = send.and_then(|send| self.episode_of(send));
        let culprit = place.map(|index| self.history[index].1.clone());
        let sent = send.and_then(|send| {
            let ledger = self.server.hub.ledger();
            let exchange = ledger.exchange(send).filter(|it| it.runs_application() && it.request.is_legal())?;
            let step = Step {
                request: Some(exchange.method().to_owned()),
                params: Some(exchange.params().clone()),
                ..Step::default()
            };
            Some((step, exchange.name().filter(|_| exchange.method() != "resources/read").map(|_| exchange.subject())))
        });
        let (step, subject) = sent.unzip();
        let step = step.or_else(|| culprit.as_ref()?.steps.first().cloned());
        let label = subject.flatten().map(Rc::from).or(culprit.as_ref().map(|it| it.label.clone()));
        // What was sent after it, but before its reply, may have played a part.
        let settled = send.and_then(|send| self.server.hub.ledger().exchange(send)?.settled);
        let is_earlier = |first: SendId| {
            let next = self.server.hub.ledger().exchange(SendId(first.0 + 2)).map(|it| it.sent);
            next.zip(settled).is_none_or(|(next, settled)| next < settled)
        };
        let end = place.map_or(self.history.len(), |index| {
            index + 1 + self.history.range(index + 1..).take_while(|(first, _)| is_earlier(*first)).take(WINDOW).count()
        });
        Suspect {
            revision: self.revision,
            history: self.history.range(..end).map(|(_, episode)| episode.clone()).collect(),
            control: step.and_then(|step| self.generator().control(&step)),
            label: label.unwrap_or_default(),
            sign,
            alarm,
            culprit,
        }
    }

    async fn suspect(&mut self, sign: Sign, alarm: Option<Alarm>, send: Option<SendId>) {
        let suspect = self.describe(sign, alarm, send);
        if let Some(culprit) = suspect.culprit.as_ref().filter(|_| sign == Sign::Silence) {
            self.generator().charge(culprit, RESTART_COST);
        }
        match &suspect.alarm {
            _ if !self.campaign.findings.admit(&suspect) => {}
            Some(alarm) if alarm.outcome > Outcome::Fail => self.campaign.postponed.borrow_mut().push(suspect),
            _ if self.campaign.is_exclusive() => self.suspects.push(suspect),
            _ => self.campaign.examine(suspect).await,
        }
    }

    /// Closes the connection without waiting for what is still running.
    async fn part_from(&mut self, client: &Client) {
        self.overdue.retain(|send| client.look(*send, |it| it.connection != client.id()) == Some(true));
        client.close().await;
    }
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
