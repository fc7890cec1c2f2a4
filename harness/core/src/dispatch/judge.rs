//! Calls the rules that care about each kind of happening, and tallies what they say.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use mcp_assay_reports::{Excerpt, RuleResult};
use mcp_assay_spec::Revision;

use super::{alarm::Watch, parts};
use crate::{
    Secrets,
    event::{ConnectionId, SendId, Transport},
    excerpt::Excerpter,
    ledger::{Connection, Exchange, Fate, Form, Ledger, Listing, Message},
    protocol::{List, elements},
    rules::{self, Arrival, Breach, Check, Hook, Part, Premise, Role, Rule, Scene, robustness},
    tally::{self, Tally},
    wire::{Framing, Reading},
};

/// For each kind of check, the rules that have one, by their place among the judge's.
type Checks = [Vec<(usize, Check)>; Hook::COUNT];

pub struct Judge {
    pub secrets: Secrets,
    rules: Vec<&'static Rule>,
    retired: Vec<Premise>,
    /// For each revision and transport that has been met.
    checks: Vec<((Revision, Transport), Rc<Checks>)>,
    /// A connection's revision is known only after its handshake, so each has its own tally.
    open: BTreeMap<ConnectionId, Tally>,
    closed: HashMap<(Revision, Transport), Tally>,
    pub suspicions: Vec<ConnectionId>,
    pub watch: Option<Watch>,
}

/// What a finding shows unless its rule says otherwise.
#[derive(Clone, Copy, Default)]
struct Focus<'a> {
    exchange: Option<&'a Exchange>,
    message: Option<&'a Message>,
    frame: Option<&'a Reading>,
    part: Option<&'a Part<'a>>,
}

impl<'a> Focus<'a> {
    fn on(exchange: &'a Exchange) -> Self {
        Self { exchange: Some(exchange), message: exchange.reply(), ..Self::default() }
    }
}

/// Runs the checks of one kind, and records their judgements.
macro_rules! run {
    ($judge:ident, $scene:ident, $kind:ident, $focus:expr, |$check:ident| $call:expr) => {
        let checks = $judge.checks($scene.revision, $scene.connection.transport);
        for (index, check) in &checks[Hook::$kind as usize] {
            if let Check::$kind($check) = check
                && let Some(breaches) = $call
            {
                $judge.record(*index, breaches, &$scene, $focus);
            }
        }
    };
}

impl Judge {
    pub fn new(secrets: Secrets, selected: impl Fn(&Rule) -> bool) -> Self {
        Self {
            secrets,
            rules: rules::all().filter(|rule| selected(rule)).collect(),
            retired: Vec::new(),
            checks: Vec::new(),
            open: BTreeMap::new(),
            closed: HashMap::new(),
            suspicions: Vec::new(),
            watch: None,
        }
    }

    pub fn retire(&mut self, premise: Premise) {
        if !self.retired.contains(&premise) {
            self.retired.push(premise);
            self.checks.clear();
        }
    }

    fn checks(&mut self, revision: Revision, transport: Transport) -> Rc<Checks> {
        if let Some((_, known)) = self.checks.iter().find(|(scope, _)| *scope == (revision, transport)) {
            return known.clone();
        }
        let mut checks = Checks::default();
        let applies = |rule: &Rule| {
            rule.covers(revision, transport) && !rule.premise.is_some_and(|it| self.retired.contains(&it))
        };
        for (index, rule) in self.rules.iter().enumerate().filter(|(_, rule)| applies(rule)) {
            rule.checks().for_each(|check| checks[check.hook() as usize].push((index, check)));
        }
        self.checks.push_mut(((revision, transport), checks.into())).1.clone()
    }

    pub fn frame(&mut self, ledger: &Ledger, connection: ConnectionId, arrival: &Arrival) {
        let scene = self.scene(ledger, connection);
        let focus = Focus { exchange: arrival.carrier, frame: Some(arrival.reading), ..Focus::default() };
        run!(self, scene, Frame, focus, |check| check(arrival, &scene));
    }

    pub fn unfinished_line(&mut self, ledger: &Ledger, connection: ConnectionId, reading: &Reading) {
        let framing = &Framing::Line { unseparated: false };
        self.frame(ledger, connection, &Arrival { reading, framing, carrier: None, earlier: None });
    }

    pub fn message(&mut self, ledger: &Ledger, connection: ConnectionId, message: &Message) {
        let scene = self.scene(ledger, connection);
        let exchange = scene.owner(message);
        let focus = Focus { exchange: exchange.or(scene.carrier(message)), message: Some(message), ..Focus::default() };
        run!(self, scene, Message, focus, |check| check(message, &scene));
        for part in &parts::of(message, exchange) {
            run!(self, scene, Part, Focus { part: Some(part), ..focus }, |check| check(part, &scene));
        }
    }

    pub fn exchange(&mut self, ledger: &Ledger, send: SendId) {
        let Some(exchange) = ledger.exchange(send) else { return };
        let scene = self.scene(ledger, exchange.connection);
        run!(self, scene, Exchange, Focus::on(exchange), |check| check(exchange, &scene));
    }

    pub fn stream(&mut self, ledger: &Ledger, send: SendId) {
        let Some(exchange) = ledger.exchange(send).filter(|it| it.has_event_stream()) else { return };
        let scene = self.scene(ledger, exchange.connection);
        run!(self, scene, Stream, Focus::on(exchange), |check| check(exchange, &scene));
    }

    pub fn item(&mut self, ledger: &Ledger, send: SendId, list: List, index: usize) {
        let Some((exchange, result)) = ledger.exchange(send).and_then(|it| Some((it, it.result()?))) else { return };
        let scene = self.scene(ledger, exchange.connection);
        let pointer = format!("/result/{}/{index}", list.member());
        let value = &elements(&result[list.member()])[index];
        let part = &Part { role: Role::Item(list), pointer, value, owner: Some(exchange) };
        run!(self, scene, Part, Focus { part: Some(part), ..Focus::on(exchange) }, |check| check(part, &scene));
    }

    pub fn listing(&mut self, ledger: &Ledger, listing: &Listing) {
        let scene = self.scene(ledger, listing.connection);
        let focus = listing.pages.last().and_then(|page| ledger.exchange(*page)).map(Focus::on).unwrap_or_default();
        run!(self, scene, Listing, focus, |check| check(listing, &scene));
    }

    /// The server has ended, whether it was asked to or not.
    pub fn loss(&mut self, ledger: &Ledger, connection: ConnectionId) {
        let scene = self.scene(ledger, connection);
        let Some((ending, culprit)) = scene.connection.loss().zip(robustness::culprit(&scene)) else { return };
        self.suspicions.push(connection);
        let focus = Focus::on(culprit);
        run!(self, scene, Loss, focus, |check| check(ending, culprit));
        let is_suspect = |it: &&Exchange| {
            it.id == culprit.id
                || (it.request.form == culprit.request.form && Some(it.id) > scene.connection.newest_answered)
        };
        let suspects = || ledger.history(connection).filter(is_suspect);
        run!(self, scene, Survives, focus, |tries| suspects()
            .find(|it| tries(it, &scene))
            .and(robustness::death(ending)));
    }

    pub fn audit(&mut self, ledger: &Ledger, connection: ConnectionId, audit: &crate::audit::Audit) {
        let scene = self.scene(ledger, connection);
        run!(self, scene, Audit, Focus::default(), |check| check(audit, &scene));
    }

    pub fn close(&mut self, ledger: &Ledger, connection: ConnectionId) {
        let scene = self.scene(ledger, connection);
        run!(self, scene, Closing, Focus::default(), |check| check(&scene));
        let served = ledger.history(connection).rev().find(|it| it.fate == Some(Fate::Answered));
        let served = served.filter(|it| it.request.form == Form::Call && scene.connection.loss().is_none());
        let survived: Vec<_> = ledger.history(connection).filter(|it| served.is_some_and(|by| it.id < by.id)).collect();
        run!(self, scene, Survives, Focus::default(), |tries| survived
            .iter()
            .any(|it| tries(it, &scene))
            .then(Vec::new));
        let tally = self.open.remove(&connection).unwrap_or_default();
        self.closed.entry((scene.revision, scene.connection.transport)).or_default().absorb(tally);
    }

    pub fn results(&mut self, ledger: &Ledger, revision: Revision, transport: Transport) -> Vec<RuleResult> {
        let mut tally = self.closed.get(&(revision, transport)).cloned().unwrap_or_default();
        let is_ours = |it: &&Connection| it.revision == revision && it.transport == transport;
        if let Some(connection) = ledger.connections().find(is_ours) {
            let scene = self.scene(ledger, connection.id);
            let unclosed = self.open.remove(&connection.id);
            run!(self, scene, Run, Focus::default(), |check| check(&scene));
            tally.absorb(self.open.remove(&connection.id).unwrap_or_default());
            self.open.extend(unclosed.map(|tally| (connection.id, tally)));
        }
        let results = self.rules.iter().enumerate();
        results.flat_map(|(index, rule)| tally.results(index, rule, ledger, revision, transport)).collect()
    }

    pub fn finding_count(&self) -> usize {
        self.open.values().chain(self.closed.values()).map(Tally::finding_count).sum()
    }

    pub fn rules_reached(&self) -> usize {
        (0..self.rules.len())
            .filter(|rule| self.open.values().chain(self.closed.values()).any(|it| it.reached(*rule)))
            .count()
    }

    pub fn scene<'a>(&self, ledger: &'a Ledger, connection: ConnectionId) -> Scene<'a> {
        let connection = ledger.connection(connection);
        Scene { ledger, connection, revision: connection.revision, secrets: self.secrets.clone() }
    }

    fn record(&mut self, index: usize, breaches: Vec<Breach>, scene: &Scene, focus: Focus) {
        let tally = self.open.entry(scene.connection.id).or_default();
        if breaches.is_empty() {
            tally.held(index);
        }
        let rule = self.rules[index];
        for breach in breaches {
            let cited = breach.cited.last().and_then(|send| scene.ledger.exchange(*send));
            let focus = if focus.exchange.is_none() { cited.map_or(focus, Focus::on) } else { focus };
            let subject = self.secrets.mask(&subject(&breach, focus)).into_owned();
            let (outcome, excerpter) = (rule.level.outcome().max(breach.at_most), Excerpter { secrets: &self.secrets });
            let finding = || tally::finding(rule, &breach, &self.secrets, evidence(&excerpter, &breach, scene, focus));
            if let Some(watch) = &mut self.watch {
                watch.raise(rule, (&subject, outcome), &breach, (scene, focus.exchange), finding);
            }
            if breach.needs_confirming && !scene.connection.confirming {
                // What is confirmed already is not worth another round of timeouts.
                let is_ours = |id: &ConnectionId| scene.ledger.connection(*id).revision == scene.revision;
                let open = self.open.iter().filter(|(id, _)| is_ours(id)).map(|(_, tally)| tally);
                let mut tallies = open.chain(self.closed.get(&(scene.revision, scene.connection.transport)));
                if !tallies.any(|tally| tally.has(index, &subject)) {
                    self.suspicions.push(scene.connection.id);
                }
                continue;
            }
            self.suspicions.extend(breach.needs_confirming.then_some(scene.connection.id));
            self.open.entry(scene.connection.id).or_default().broken(index, &subject, outcome, finding);
        }
    }
}

fn subject(breach: &Breach, focus: Focus) -> String {
    let of_message = focus.message.map(Message::method).filter(|method| !method.is_empty());
    (breach.subject.clone())
        .or_else(|| focus.part?.item_subject())
        .or_else(|| of_message.filter(|_| focus.part.is_none_or(|it| it.role != Role::Ask)).map(str::to_owned))
        .or_else(|| focus.exchange.map(Exchange::subject))
        .or_else(|| of_message.map(str::to_owned))
        .unwrap_or_default()
}

fn evidence(excerpter: &Excerpter, breach: &Breach, scene: &Scene, focus: Focus) -> Vec<Excerpt> {
    let base = focus.part.map(|part| part.pointer.as_str());
    let pointer = match (base, breach.pointer.as_deref()) {
        (None, None) => None,
        (base, within) => Some(format!("{}{}", base.unwrap_or_default(), within.unwrap_or_default())),
    };
    let mut excerpts: Vec<_> = breach.probes.iter().flat_map(|probe| excerpter.probe(probe)).collect();
    let cited = breach.cited.iter().filter_map(|send| scene.ledger.exchange(*send));
    for earlier in cited.filter(|it| focus.exchange.is_none_or(|own| own.id != it.id)) {
        excerpts.push(excerpter.request(earlier));
        excerpts.extend(excerpter.reply(Some(earlier), earlier.reply(), None, None));
    }
    excerpts.extend(focus.exchange.map(|exchange| excerpter.request(exchange)));
    excerpts.extend(excerpter.reply(focus.exchange, focus.message, focus.frame, pointer.as_deref()));
    let stderr = scene.connection.ending.as_ref().filter(|_| breach.shows_stderr);
    excerpts.extend(stderr.and_then(|ending| excerpter.stderr(&ending.stderr)));
    excerpts
}
