//! Notices what has gone wrong on a connection, and hands it over with the traffic that led there.

use std::{rc::Rc, time::Duration};

use mcp_assay_core::{
    Alarm,
    case::Step,
    event::{EventKind, How, SendId},
    ledger::{Exchange, Form, Ledger},
    session::Company,
};
use mcp_assay_reports::Outcome;

use super::{Hunter, MAX_WINDOW, Spent, traffic::Flight};
use crate::{
    client::Client,
    fuzz::suspect::{Sign, Suspect},
};

const MAX_OVERDUE: usize = 48;
/// A call is suspected once it has taken this many times as long as it is known to.
const BEYOND_USUAL: u32 = 3;

/// What to do about a request that later ones have overtaken.
enum Straggler {
    /// We cancelled it, and no reply has come.
    Abandoned,
    /// No reply is owed, so its silence is an answer.
    Ignored,
    /// Its like has never been seen to end.
    Endless,
    Suspect,
}

fn is_about_the_loss(alarm: &Alarm) -> bool {
    alarm.needs_confirming && alarm.rule.starts_with("robustness/")
}

impl Hunter {
    /// Gives what is still unanswered its time to show as a hang or a silence.
    pub(super) async fn await_stragglers(&mut self, client: &Client) -> Result<(), Spent> {
        let is_due = |it: &&Exchange| {
            let is_wanted = it.cancelled.is_none() && !it.was_dropped() && !self.overdue.contains(&it.id);
            is_wanted && it.request.replies_due() > 0 && !it.is_listen()
        };
        let due = |it: &Exchange| Some(it.sent.at + self.time_allowed(it)?);
        let last = self.server.hub.ledger().pending(client.id()).filter(is_due).filter_map(due).max();
        let have_come = |ledger: &Ledger| !ledger.pending(client.id()).filter(is_due).any(|it| due(it).is_some());
        if !client.tap.until(last.unwrap_or_default(), have_come).await {
            self.check_pulse(client).await?;
        }
        self.await_replies(client, 0).await
    }

    /// After how long a request is suspected; `None` if there is nothing to compare it with.
    fn time_allowed(&self, exchange: &Exchange) -> Option<Duration> {
        let usual = self.generator.as_ref()?.usual_time(exchange)?;
        Some(self.patience + usual * BEYOND_USUAL)
            .filter(|allowed| usual.is_zero() || *allowed < self.server.settings.timeout)
    }

    /// Settles what will not be answered any more, and suspects what should have been.
    pub(super) async fn review_stragglers(&mut self, client: &Client) -> Result<(), Spent> {
        let (now, newest) = (self.server.hub.now(), client.tap.state().newest_answered);
        let is_old = |it: &&Exchange| now >= it.sent.at + self.patience && Some(it.id) < newest;
        let sort = |it: &Exchange| Some((it.id, self.straggler(it, now)?));
        let old: Vec<_> = self.server.hub.ledger().pending(client.id()).take_while(is_old).filter_map(sort).collect();
        for (send, straggler) in old {
            match straggler {
                Straggler::Abandoned => client.tap.feed(EventKind::Abandoned { send }),
                Straggler::Ignored => client.tap.feed(EventKind::Deadline { send }),
                Straggler::Endless => self.overdue.push(send),
                Straggler::Suspect => {
                    self.overdue.push(send);
                    self.suspect(Sign::Silence, None, Some(send)).await;
                }
            }
        }
        // They stay open, or a late reply would look like one that nobody asked for.
        self.overdue.retain(|send| client.look(*send, |it| it.fate.is_none()) == Some(true));
        if self.overdue.len() > MAX_OVERDUE { Err(Spent) } else { client.check_alive().map_err(|_| Spent) }
    }

    /// `None` while it may run on.
    fn straggler(&self, exchange: &Exchange, now: Duration) -> Option<Straggler> {
        let (age, request) = (now - exchange.sent.at, &exchange.request);
        let has_timed_out = age > self.server.settings.timeout;
        if exchange.cancelled.is_some() || exchange.was_dropped() {
            return has_timed_out.then_some(Straggler::Abandoned);
        }
        let has_stirred = exchange.related.last().is_some_and(|last| now < last.at.at + self.patience);
        if exchange.is_listen() || request.form == Form::Bodiless || has_stirred || self.overdue.contains(&exchange.id)
        {
            return None;
        }
        match self.time_allowed(exchange) {
            Some(allowed) if age < allowed => None,
            None if !has_timed_out => None,
            _ if request.form != Form::Call || !request.is_legal() => Some(Straggler::Ignored),
            Some(_) => Some(Straggler::Suspect),
            None => Some(Straggler::Endless),
        }
    }

    /// Takes up what the rules have said. A loss is looked into by itself.
    pub(super) async fn take_alarms(&mut self, client: &Client) {
        let (is_lost, newest) = (client.tap.state().loss().is_some(), client.tap.state().newest_answered);
        let was_overtaken = |it: &Alarm| it.send.is_some() && it.send < newest && !is_about_the_loss(it);
        let is_ours =
            |it: &Alarm| it.connection == client.id() && !(is_lost && it.needs_confirming && !was_overtaken(it));
        let alarms = self.server.hub.dispatcher().take_alarms(is_ours);
        let counts = |it: &Alarm| self.farewell.is_none() || (it.send.is_some() && it.send < self.farewell);
        let (alarms, moot): (Vec<_>, Vec<_>) = alarms.into_iter().partition(counts);
        self.server.hub.dispatcher().watch_again_for(&moot);
        // One request that breaks several rules has one cause, which the gravest of them names.
        let is_outranked =
            |own: &Alarm| alarms.iter().any(|it| it.send.is_some() && it.send == own.send && it.outcome < own.outcome);
        for alarm in Vec::from_iter(alarms.iter().filter(|it| !is_outranked(it)).cloned()) {
            let send = alarm.send;
            self.suspect(Sign::Breach, Some(alarm), send).await;
        }
    }

    pub(super) fn look_into_loss(&mut self, client: &Client) {
        if client.tap.state().dismissal().is_some() {
            // One of our own limits was crossed, which is no fault.
            let oldest = self.window.front().map(|flight| flight.send).or(self.history.latest_send());
            oldest.and_then(|send| self.history.episode_of(send)).inspect(|it| self.generator().discourage(it));
        }
        let Some(how) = client.tap.state().loss().map(|ending| ending.how.clone()) else { return };
        let is_open = |flight: &Flight| client.look(flight.send, |it| it.reply().is_none()) == Some(true);
        let unanswered: Vec<_> = std::mem::take(&mut self.window).into_iter().filter(is_open).collect();
        let send = unanswered.first().map(|flight| flight.send).or(self.history.latest_send());
        let is_death = |it: &Alarm| it.connection == client.id() && is_about_the_loss(it);
        let alarm = self.server.hub.dispatcher().take_alarms(is_death).into_iter().next();
        let sign = if matches!(how, How::Stuck(_)) { Sign::Silence } else { Sign::Death };
        let suspect = Suspect { history: self.history.up_to(None), ..self.describe(sign, alarm, send) };
        if let Some(culprit) = &suspect.culprit {
            self.generator().discourage(culprit);
            // Those of its kind that are saved up would each cost a restart too.
            self.alone.retain(|it| it.label != culprit.label || it.company == Company::Pipelined);
        }
        // The others never had their turn. Which of them it was is not certain, so they go one at a time.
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

    async fn suspect(&mut self, sign: Sign, alarm: Option<Alarm>, send: Option<SendId>) {
        let suspect = self.describe(sign, alarm, send);
        if let Some(culprit) = suspect.culprit.as_ref().filter(|_| sign == Sign::Silence) {
            self.generator().discourage(culprit);
        }
        match &suspect.alarm {
            // What the lists themselves could do better is for `check` to say.
            Some(alarm) if alarm.outcome > Outcome::Fail && suspect.history.is_empty() => {}
            _ if !self.campaign.findings.admit(&suspect) => {}
            Some(alarm) if alarm.outcome > Outcome::Fail => {
                self.campaign.postponed.borrow_mut().push(suspect.waiting())
            }
            _ if self.campaign.is_exclusive() => self.suspects.push(suspect),
            _ => self.campaign.examine(suspect).await,
        }
    }

    fn describe(&mut self, sign: Sign, alarm: Option<Alarm>, send: Option<SendId>) -> Suspect {
        let hub = self.server.hub.clone();
        let ledger = hub.ledger();
        let (culprit, exchange) =
            (send.and_then(|it| self.history.episode_of(it)), send.and_then(|it| ledger.exchange(it)));
        let call = exchange.filter(|it| it.runs_application() && it.request.is_legal());
        let step = call.map(|it| Step {
            request: Some(it.method().to_owned()),
            params: Some(it.params().clone()),
            ..Step::default()
        });
        let step = step.or_else(|| culprit.as_ref()?.steps.first().cloned());
        // URIs are generated, so they tell no causes apart.
        let subject = call.filter(|it| it.method() != "resources/read").map(|it| Rc::from(it.subject()));
        // What was sent after it, but before its reply, may have played a part.
        let last = exchange.and_then(|own| {
            let later = ledger.history(own.connection).filter(|it| it.id >= own.id).take(MAX_WINDOW);
            later.take_while(|it| own.was_open_at(it.sent) || it.id == own.id).last()
        });
        Suspect {
            revision: self.seat.revision,
            history: self.history.up_to(last.map(|it| it.id).or(send)),
            control: step.and_then(|step| self.generator().control(&step)),
            label: subject.or(culprit.as_ref().map(|it| it.label.clone())).unwrap_or_default(),
            sign,
            alarm,
            culprit,
        }
    }
}
