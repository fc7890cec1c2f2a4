//! Carries out the steps of a case on a connection.

use std::{rc::Rc, time::Duration};

use mcp_assay_core::{
    case::{Action, Answer, Case, ClientKind, Mismatch, Step, Variables, Wait, select},
    event::{SendId, Transport},
    ledger::{Exchange, Ledger},
    protocol::{List, blocks},
};
use mcp_assay_reports::{Outcome, RuleResult};
use serde_json::{Value, json};

use super::{
    expect,
    pager::Pager,
    retry,
    template::{edited, milliseconds},
};
use crate::{
    client::{Body, Client, Draft, Lost, Withheld},
    own_rules::EXPECTATION_RULE,
};

/// What `await` names to wait for every call that is still running.
pub const EVERYTHING: &str = "*";
const MAX_PAGES: usize = 10_000;
/// How many timeouts the pages of one list may take together.
const PAGING_TIMEOUTS: u32 = 2;

/// A case with values for its variables: one set, or several that run together.
pub struct Job {
    pub case: Rc<Case>,
    pub variants: Vec<Variables>,
    /// It is a user's own, so the tools that it names are allowed and its mistakes are reported.
    pub is_users: bool,
    /// On a shared server, other connections must not change what it looks at.
    pub needs_the_server_alone: bool,
}

#[derive(Default)]
pub struct Played {
    /// The requests in order, retries included.
    pub sends: Vec<SendId>,
    /// How a user's expectations fared.
    pub results: Vec<RuleResult>,
    pub replies: Vec<expect::Reply>,
}

impl Played {
    /// A case that could not be seen to its end has not passed.
    pub fn leave_open(&mut self, case: &Case, reason: String) {
        if self.results.iter().all(|result| result.outcome != Outcome::Fail) {
            let open = RuleResult::plain(EXPECTATION_RULE, Outcome::NotExercised, case.name.clone());
            self.results = vec![RuleResult { reason, ..open }];
        }
    }
}

enum Stop {
    Lost,
    /// An expectation has failed, and that is recorded.
    Unmet,
    /// We could not go on, for a reason that is not held against the server.
    Ours(String),
    /// The case cannot go on as written.
    Mistake(String),
}

impl From<Lost> for Stop {
    fn from(_: Lost) -> Self {
        Self::Lost
    }
}

impl<T: Into<String>> From<T> for Stop {
    fn from(mistake: T) -> Self {
        Self::Mistake(mistake.into())
    }
}

impl Job {
    /// A job of ours that has one step.
    pub fn step(name: &str, step: Step, variables: Variables) -> Self {
        let case = Rc::new(Case { name: name.to_owned(), steps: vec![step], ..Case::default() });
        Self { case, variants: vec![variables], is_users: false, needs_the_server_alone: false }
    }

    pub async fn play(&self, client: &Client) -> Played {
        self.play_beside(client, None).await
    }

    /// `other` takes the steps that are marked `beside`.
    pub async fn play_beside(&self, client: &Client, other: Option<&Client>) -> Played {
        let usual_profile = client.profile.get();
        if client.revision().is_stateless() && self.case.client != ClientKind::Host {
            client.profile.set(self.case.client);
        }
        client.trusts_names.set(self.is_users);
        other.inspect(|other| other.trusts_names.set(self.is_users));
        let mut player = Player {
            client,
            case: &self.case,
            is_users: self.is_users,
            played: Played::default(),
            paused: false,
            step_number: 0,
        };
        let outcome = player.steps(other, &mut self.variants.clone()).await;
        let ours = player.client.tap.state().dismissal().map(str::to_owned).or(client.server.failure.get().cloned());
        let outcome = match (outcome, ours) {
            (Err(Stop::Lost), Some(reason)) => Err(Stop::Ours(reason)),
            (outcome, _) => outcome,
        };
        player.client = client;
        client.server.scripted_answers.take();
        client.answering.set(Answer::Accept);
        client.answer_held(Answer::Accept).await;
        client.profile.set(usual_profile);
        let problem = match outcome {
            Err(Stop::Mistake(mistake)) => Some(mistake),
            Err(Stop::Ours(reason)) if self.is_users => {
                player.played.leave_open(&self.case, client.server.settings.secrets.mask(&reason).into_owned());
                None
            }
            Err(Stop::Lost) if self.case.steps.iter().any(|step| step.expect.is_some()) => {
                Some("the server was lost".to_owned())
            }
            _ => None,
        };
        if let Some(actual) = problem.filter(|_| self.is_users) {
            player.record(
                None,
                Some(Mismatch { pointer: String::new(), expected: "every step is taken".to_owned(), actual }),
            );
        }
        player.played
    }
}

struct Player<'a> {
    client: &'a Client,
    case: &'a Case,
    is_users: bool,
    played: Played,
    /// Variants that run together share one pause.
    paused: bool,
    step_number: usize,
}

impl<'a> Player<'a> {
    async fn steps(&mut self, other: Option<&'a Client>, variants: &mut [Variables]) -> Result<(), Stop> {
        let own = self.client;
        for step in &self.case.steps {
            let unopened = || Stop::Ours("a second connection could not be opened".to_owned());
            self.client = if step.beside { other.ok_or_else(unopened)? } else { own };
            self.paused = false;
            self.step_number += 1;
            for variables in &mut *variants {
                self.client.check_alive()?;
                self.script(step, variables)?;
                self.step(step, variables).await?;
                if !step.answers.is_empty() && matches!(step.wait, Wait::Settled | Wait::Reply) {
                    self.check_script_is_used()?;
                }
            }
        }
        if self.case.steps.iter().any(|step| !step.answers.is_empty()) { self.check_script_is_used() } else { Ok(()) }
    }

    fn script(&self, step: &Step, variables: &Variables) -> Result<(), Stop> {
        for mut answer in step.answers.iter().cloned() {
            for template in [&mut answer.elicitation, &mut answer.sampling, &mut answer.when].into_iter().flatten() {
                *template = variables.fill(template)?;
            }
            self.client.server.scripted_answers.borrow_mut().push(answer);
        }
        Ok(())
    }

    fn check_script_is_used(&mut self) -> Result<(), Stop> {
        let unused = self.client.server.scripted_answers.take().into_iter().next();
        let mismatch = unused.map(|answer| Mismatch {
            pointer: String::new(),
            expected: format!("the server asks {}", answer.method())
                + &answer.when.map(|when| format!(" with {when}")).unwrap_or_default(),
            actual: "it did not, so a scripted answer was not used".to_owned(),
        });
        let outcome = if mismatch.is_some() { Err(Stop::Unmet) } else { Ok(()) };
        self.record(self.played.sends.last().copied(), mismatch);
        outcome
    }

    async fn step(&mut self, step: &Step, variables: &mut Variables) -> Result<(), Stop> {
        let client = self.client;
        let patience = step.patience.as_ref().map(|it| milliseconds(it, variables)).transpose()?;
        let answer = step.answer.as_ref().map(|it| it.resolve(variables)).transpose()?;
        let named = |name: &str| Ok::<_, Stop>(variables.get(&format!("{name}.send"))?.as_u64().map(SendId));
        let params = step.params.as_ref().map(|params| variables.fill(params)).transpose()?;
        let body = match step.action()? {
            Action::Request(method) => {
                Body::Json(edited(client.request(&variables.text(method)?, params), step, variables)?)
            }
            Action::Notify(method) => {
                Body::Json(edited(Client::notification(&variables.text(method)?, params), step, variables)?)
            }
            Action::Json(message) => Body::Json(variables.fill(message)?),
            Action::Text(text) => Body::Bytes(variables.text(text)?.into_bytes()),
            Action::Hex(digits) => {
                Body::Bytes(hex::decode(digits.replace(' ', "")).map_err(|error| format!("hex: {error}"))?)
            }
            Action::Http(method) => Body::None(variables.text(method)?),
            Action::List(methods) => {
                for method in blocks(&variables.fill(&methods.into())?).iter().filter_map(Value::as_str) {
                    self.list(method, step, variables).await?;
                }
                return Ok(());
            }
            Action::Await(EVERYTHING) => return Ok(client.drain().await?),
            Action::Await(name) => {
                let Some(send) = named(name)? else { return Ok(()) };
                match patience {
                    Some(patience) => client.reply_within(send, patience).await?,
                    None => client.reply(send).await?,
                }
                return self.conclude(send, Some(name), step, variables);
            }
            Action::Cancel(name) => {
                let Some(send) = named(name)? else { return Ok(()) };
                client.await_stream(send).await;
                client.cancel(send).await.or_else(|reason| self.pass_over(step, reason))?;
                // A server that waits for a held answer may read nothing else.
                match client.answering.get() {
                    Answer::Hold if client.transport == Transport::Stdio => client.let_it_work().await,
                    Answer::Hold => {}
                    _ => client.fence().await?,
                }
                return Ok(());
            }
            Action::Disconnect(name) => {
                let Some(send) = named(name)? else { return Ok(()) };
                let is_live_listen = |it: &Exchange| it.acknowledgment().is_some() && it.reply().is_none();
                // On stdio a listen has no stream of its own to close.
                if client.transport == Transport::Stdio && client.look(send, is_live_listen) == Some(true) {
                    client.cancel(send).await.or_else(|reason| self.pass_over(step, reason))?;
                }
                client.disconnect(send);
                return Ok(());
            }
            Action::Close(pipe) => {
                client.close_pipe(pipe, patience.unwrap_or_default()).await;
                return Ok(());
            }
            Action::Pause(length) => {
                if !std::mem::replace(&mut self.paused, true) {
                    client.tap.within(milliseconds(length, variables)?, |_| false).await;
                }
                return Ok(());
            }
            Action::AnswerHeld => {
                client.answering.set(answer.unwrap_or_default());
                client.answer_held(answer.unwrap_or_default()).await;
                return Ok(());
            }
        };
        client.answering.set(answer.unwrap_or_default());
        let draft = Draft {
            body,
            headers: variables.members(&step.headers)?,
            lower_case_headers: step.lower_case_headers,
            write: step.write,
        };
        self.send(draft, step, patience, variables).await
    }

    async fn send(
        &mut self,
        draft: Draft,
        step: &Step,
        patience: Option<Duration>,
        variables: &mut Variables,
    ) -> Result<(), Stop> {
        let client = self.client;
        let sent = match (step.wait, patience) {
            (Wait::Settled, None) => client.ask(draft).await?,
            _ => client.send(draft).await,
        };
        let mut send = match sent {
            Ok(send) => send,
            Err(reason) => {
                let nothing = json!({"send": null, "event": null, "last-event": null});
                step.name.as_ref().inspect(|name| variables.set(name, nothing));
                return self.pass_over(step, reason);
            }
        };
        self.played.sends.push(send);
        let timeout = client.server.settings.timeout;
        match (step.wait, patience) {
            (Wait::Never, _) | (Wait::Settled, None) => {}
            (Wait::Activity, _) => {
                let has_stirred =
                    |it: &Exchange| it.fate.is_some() || !it.related.is_empty() || it.stream.last_event_id.is_some();
                let has_asked = |it: &Exchange| {
                    it.fate.is_some() || it.related.iter().any(|message| message.json.get("id").is_some())
                };
                let is_active = if client.answering.get() == Answer::Hold { has_asked } else { has_stirred };
                client.tap.within(timeout / 10, |ledger: &Ledger| ledger.exchange(send).is_none_or(is_active)).await;
            }
            (Wait::Reply, _) | (_, Some(_)) => drop(client.reply_by(send, patience).await?),
        }
        let how = step.retry.as_ref().map(|it| it.resolve(variables)).transpose()?.unwrap_or_default();
        let retries = retry::follow_up(client, send, how).await?;
        send = retries.sends.last().copied().unwrap_or(send);
        self.played.sends.extend(retries.sends);
        if let Some(reason) = retries.withheld.filter(|_| self.is_users) {
            self.pass_over(step, reason)?;
        }
        self.conclude(send, step.name.as_deref(), step, variables)
    }

    /// A user's later steps may rest on one that we withheld, so they are not held against the server.
    fn pass_over(&self, step: &Step, reason: Withheld) -> Result<(), Stop> {
        let is_needed = step.expect.is_some() || !step.capture.is_empty();
        if !is_needed && (!self.is_users || reason == Withheld::Unsendable) {
            return Ok(());
        }
        self.client.check_alive()?;
        Err(Stop::Ours(reason.to_string()))
    }

    async fn list(&mut self, method: &str, step: &Step, variables: &Variables) -> Result<(), Stop> {
        let (client, hub) = (self.client, &self.client.tap.hub);
        List::from_method(method).ok_or_else(|| format!("{method} is not a method that lists"))?;
        let (started, mut pager, mut params) = ((hub.now(), hub.elapsed()), Pager::default(), None);
        let has_time = || hub.elapsed() - started.1 < client.timeout() * PAGING_TIMEOUTS;
        while pager.turned() == 0 || (pager.turned() < MAX_PAGES && has_time() && hub.memory.has_room_for_lists()) {
            let page = edited(client.request(method, params), step, variables)?;
            let send = match client.ask(Body::Json(page).into()).await? {
                Ok(send) => send,
                Err(reason) => return self.pass_over(step, reason),
            };
            self.played.sends.push(send);
            let Some(next) = client.look(send, |it| pager.after(it.result()?)).flatten() else { return Ok(()) };
            params = Some(next);
        }
        hub.allowance.spend_waiting(started.0, hub.now());
        let note = format!("{method} went past our limit on pages, time (--timeout) or memory, so the rest is unread");
        client.server.cut_short(client.revision(), note);
        Ok(())
    }

    /// Names the exchange, takes its captures and checks what is expected of it.
    fn conclude(
        &mut self,
        send: SendId,
        name: Option<&str>,
        step: &Step,
        variables: &mut Variables,
    ) -> Result<(), Stop> {
        let ledger = self.client.tap.hub.ledger();
        let Some(exchange) = ledger.exchange(send) else {
            let is_needed = self.is_users && (name.is_some() || step.expect.is_some() || !step.capture.is_empty());
            return if is_needed {
                Err(Stop::Ours("a reply was dropped at our limit on memory".to_owned()))
            } else {
                Ok(())
            };
        };
        // Its reply may be what we refused to read.
        if self.is_users && exchange.reply().is_none() && self.client.tap.state().dismissal().is_some() {
            return Err(Stop::Lost);
        }
        let reply = exchange.reply().map_or(&Value::Null, |reply| &reply.json);
        if let Some(name) = name {
            let (id, event) = (exchange.request.id(), &exchange.stream.first_event_id);
            variables.set(
                name,
                json!({"send": send.0, "id": id, "event": event, "last-event": exchange.stream.last_event_id, "result": reply["result"], "error": reply["error"]}),
            );
        }
        let verdict = step.expect.as_ref().map(|expected| expect::unmet(expected, exchange, variables)).transpose()?;
        if let (Some(expected), Some(None)) = (&step.expect, &verdict) {
            self.played.replies.extend(expect::reply_for_snapshot(self.case, expected, exchange, variables)?);
        }
        let captured: Result<Vec<_>, _> = (step.capture.iter())
            .map(|(name, pointer)| select(reply, pointer).map(|value| (name, value)).ok_or(pointer))
            .collect();
        drop(ledger);
        let has_failed = matches!(verdict, Some(Some(_)));
        verdict.into_iter().for_each(|mismatch| self.record(Some(send), mismatch));
        match captured {
            // Later steps would only fail for the same reason.
            _ if has_failed => return Err(Stop::Unmet),
            Ok(values) => values.into_iter().for_each(|(name, value)| variables.set(name, value)),
            Err(pointer) => return Err(format!("the reply has nothing at {pointer} to capture").into()),
        }
        Ok(())
    }

    fn record(&mut self, send: Option<SendId>, mismatch: Option<Mismatch>) {
        let results = &mut self.played.results;
        if results.iter().any(|result| result.outcome == Outcome::Fail) {
            return;
        }
        *results = vec![expect::result(self.client, self.case, self.step_number, send, mismatch)];
    }
}
