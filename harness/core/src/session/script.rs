//! Episodes put together again, to be replayed, shrunk and saved as cases.

use std::{collections::HashMap, rc::Rc};

use mcp_assay_spec::Revision;
use serde_json::Value;

use super::{
    Company, Episode,
    handles::{find_handles, find_tokens, is_id, locate},
    shrink::tidied,
    steps::{await_all, last_check, pause},
};
use crate::{
    case::{self, Case, Session, Step, Wait, When},
    event::Transport,
    protocol::members,
};

/// Keeps a long replay from piling up requests.
const MOST_IN_FLIGHT: usize = 32;
const MAX_HANDLES: usize = 8;

#[derive(Clone, Debug)]
pub struct Move {
    /// 0 for the main session. Any other has a connection of its own, which ends with its last step.
    pub session: usize,
    pub step: Step,
}

#[derive(Clone, Debug, Default)]
pub struct Script(pub Vec<Move>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Each request waits for the one before, and takes values from the replies of this run.
    Linked,
    /// Requests that were in flight together are so again, with the values that they had.
    AsSent,
}

impl Script {
    pub fn of(episodes: &[Rc<Episode>], pace: Pace) -> Self {
        let (mut script, mut shown) = (Self::default(), HashMap::new());
        for (index, episode) in episodes.iter().enumerate() {
            let (start, session) = (script.0.len(), if episode.session == Session::Main { 0 } else { index + 1 });
            for mut step in episode.steps.iter().cloned() {
                let overlaps = pace == Pace::AsSent && script.0.len() % MOST_IN_FLIGHT != MOST_IN_FLIGHT - 1;
                if episode.company == Company::Background || (episode.company == Company::Pipelined && overlaps) {
                    step.wait = Wait::Never;
                }
                // Captures do not outlast their case.
                if session == 0 && script.0.last().is_none_or(|last| last.session == 0) {
                    script.link(&mut step, &shown);
                } else {
                    shown.clear();
                }
                script.0.push(Move { session, step });
            }
            for (handle, step, pointer) in (pace == Pace::Linked).then(|| handles_shown(episode)).into_iter().flatten()
            {
                shown.entry(handle).or_insert((start + step, pointer));
            }
        }
        script
    }

    /// The last of the episodes, with those that showed or used the handles that it uses.
    pub fn family(episodes: &[Rc<Episode>]) -> Option<Self> {
        let used = |episode: &Episode| -> Vec<Value> {
            let mut found = Vec::new();
            for mut params in episode.steps.iter().filter_map(|step| step.params.clone()) {
                each_possible_handle("", &mut params, &mut |value| found.push(value.clone()));
            }
            found
        };
        let (mut wanted, mut handles, mut makers) = (used(episodes.last()?), Vec::new(), Vec::new());
        while let Some(value) = wanted.pop().filter(|_| handles.len() < MAX_HANDLES) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let mentions = |it: &Episode| {
                it.replies.borrow().iter().any(|(_, raw)| str::from_utf8(raw).is_ok_and(|raw| raw.contains(&text)))
            };
            let made = |it: &Rc<Episode>| mentions(it) && handles_shown(it).iter().any(|(handle, ..)| *handle == value);
            if let Some(maker) = episodes.iter().position(made).filter(|_| !handles.contains(&value)) {
                wanted.extend(used(&episodes[maker]));
                makers.push(maker);
                handles.push(value);
            }
        }
        let is_kin = |(index, it): &(usize, &Rc<Episode>)| {
            makers.contains(index) || used(it).iter().any(|value| handles.contains(value))
        };
        let family: Vec<_> = episodes.iter().enumerate().filter(is_kin).map(|(_, it)| it.clone()).collect();
        (!family.is_empty()).then(|| Self::of(&family, Pace::Linked))
    }

    /// Has the values that came from earlier results captured from them.
    fn link(&mut self, step: &mut Step, shown: &HashMap<Value, (usize, String)>) {
        let Some(params) = step.params.as_mut().filter(|_| !shown.is_empty()) else { return };
        let mut variable_for = |handle: &Value| {
            let (source, pointer) = shown.get(handle)?;
            let origin = &mut self.0[*source].step;
            (origin.wait, origin.patience) = (Wait::Settled, None);
            let known = origin.capture.iter().find(|(_, known)| *known == pointer).map(|(name, _)| name.clone());
            let variable = known.unwrap_or_else(|| format!("value-{source}-{}", origin.capture.len()));
            origin.capture.insert(variable.clone(), pointer.clone());
            Some(format!("${{{variable}}}"))
        };
        each_possible_handle("", params, &mut |value| {
            let in_uri = value.as_str().filter(|text| text.contains("://")).map(|uri| uri.split('/'));
            let linked = variable_for(value).or_else(|| {
                let segments = in_uri?.map(|it| variable_for(&it.into()).unwrap_or_else(|| it.to_owned()));
                Some(Vec::from_iter(segments).join("/"))
            });
            *value = linked.map_or_else(|| value.take(), Value::from);
        });
    }

    /// Likely shorter scripts, given the `params` of the request that went wrong: that request
    /// alone, and then with the other calls of its tool.
    pub fn narrowed_to(&self, params: &Value) -> Vec<Self> {
        let shares = |it: &Move, names: &[&str]| {
            let own = it.step.params.as_ref().filter(|_| names.iter().any(|name| params.get(name).is_some()));
            own.is_some_and(|own| names.iter().all(|name| own[name] == params[name]))
        };
        let Some(last) = self.0.iter().rposition(|it| shares(it, &["name", "uri", "arguments", "cursor", "argument"]))
        else {
            return Vec::new();
        };
        let namesakes = || self.0[..=last].iter().filter(|it| shares(it, &["name", "uri"])).cloned();
        let first_and_last = namesakes().take(1).chain([self.0[last].clone()]).collect();
        let mut all = vec![vec![self.0[last].clone()], first_and_last, namesakes().collect()];
        all.retain(|moves| (1..self.0.len()).contains(&moves.len()));
        all.dedup_by_key(|moves| moves.len());
        all.into_iter().filter_map(|moves| tidied(Self(moves))).collect()
    }

    /// The last request, which is the one that goes wrong in a script that has been shrunk.
    pub fn last_call(&self) -> Option<(usize, &Step)> {
        self.0.iter().map(|it| &it.step).enumerate().rfind(|(_, step)| step.request.is_some())
    }

    pub fn before_last_call(mut self, step: Step) -> Self {
        let place = self.last_call().map_or(0, |(place, _)| place);
        self.0.insert(place, Move { session: 0, step: Step { wait: Wait::Settled, name: None, ..step } });
        self
    }

    pub fn after(mut self, first: Option<Step>) -> Self {
        self.0.splice(..0, first.map(|step| Move { session: 0, step }));
        self
    }

    /// Gives the server time to die of something that it had put off.
    pub fn lingering(mut self, milliseconds: u64) -> Self {
        self.0.push(Move { session: 0, step: pause(milliseconds) });
        self
    }

    /// One case for each stretch in one session. The last ends by seeing that the server still answers.
    pub fn cases(&self, name: &str, about: &str, revision: Revision, transport: Transport) -> Vec<Case> {
        let is_left_running =
            |it: &Move| it.step.request.is_some() && (it.step.wait != Wait::Settled || it.step.patience.is_some());
        let ending = self.0.iter().any(is_left_running).then(await_all).into_iter().chain([last_check(revision)]);
        let moves: Vec<_> = self.0.iter().cloned().chain(ending.map(|step| Move { session: 0, step })).collect();
        let when =
            When { since: Some(revision), until: Some(revision), transports: vec![transport], ..When::default() };
        let case = |(index, moves): (usize, &[Move])| Case {
            format: Some(case::FORMAT),
            name: if index == 0 { name.to_owned() } else { format!("{name}-part-{}", index + 1) },
            about: if index == 0 { about.to_owned() } else { String::new() },
            when: when.clone(),
            session: if moves[0].session == 0 { Session::Main } else { Session::Fresh },
            steps: moves.iter().map(|it| it.step.clone()).collect(),
            ..Case::default()
        };
        moves.chunk_by(|a, b| a.session == b.session).enumerate().map(case).collect()
    }
}

/// A bare number is more often a quantity that a result happens to hold as well.
fn each_possible_handle(name: &str, value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().take(MAX_HANDLES).for_each(|it| each_possible_handle(name, it, visit)),
        Value::Object(all) => {
            let is_data = |member: &str| !name.is_empty() || ["arguments", "uri"].contains(&member);
            all.iter_mut().filter(|(it, _)| is_data(it)).for_each(|(name, it)| each_possible_handle(name, it, visit));
        }
        Value::String(text) if text.len() > 1 && text.parse::<f64>().is_err() => visit(value),
        Value::String(_) | Value::Number(_) if is_id(name) => visit(value),
        _ => {}
    }
}

/// Each handle in an episode's replies that its request did not hold, with its step and its pointer.
fn handles_shown(episode: &Episode) -> Vec<(Value, usize, String)> {
    let mut shown = Vec::new();
    for (step, raw) in episode.replies.borrow().iter() {
        let (reply, mut handles) = (serde_json::from_slice::<Value>(raw).unwrap_or_default(), Vec::new());
        find_handles(&reply["result"], &mut handles);
        let mut tokens = Vec::new();
        find_tokens(&reply["result"], &mut tokens);
        handles.extend(tokens.into_iter().map(|(_, token)| token));
        let given = || episode.steps[*step].params.iter().flat_map(|params| members(&params["arguments"]));
        for handle in handles.into_iter().filter(|handle| !given().any(|(_, value)| value == handle)) {
            shown.extend(locate(&reply["result"], &handle).map(|pointer| (handle, *step, format!("/result{pointer}"))));
        }
    }
    shown
}
