//! Proposes ever smaller scripts. Whoever plays them says which still fail.

use std::collections::BTreeSet;

use mcp_assay_schema::simpler;
use serde_json::Value;

use super::Script;
use crate::{
    case::{Step, Wait},
    event::Write,
    ledger::Catalog,
};

/// With more steps than this, only steps are removed.
const MAX_STEPS_TO_EDIT: usize = 24;

pub struct Shrinker {
    best: Script,
    phase: Phase,
    /// Something was accepted since the steps were last looked at, so more of them may be spare.
    has_changed: bool,
}

enum Phase {
    /// Tries each call that is cancelled or awaited by name without the others of its kind.
    Names {
        untried: Vec<String>,
    },
    /// Tries without every step of some kinds, which thins a long script soonest.
    Kinds {
        untried: Vec<Vec<String>>,
    },
    /// Tries without the `length` steps that end at `end`.
    Steps {
        length: usize,
        end: usize,
    },
    Values {
        step: usize,
        untried: Option<Vec<Step>>,
    },
}

impl Shrinker {
    pub fn new(script: Script) -> Self {
        Self { phase: Phase::first(&script), best: script, has_changed: false }
    }

    pub fn best(&self) -> &Script {
        &self.best
    }

    /// The script that was proposed last still fails.
    pub fn accept(&mut self, script: Script) {
        self.best = script;
        match &mut self.phase {
            Phase::Names { untried } => untried.clear(),
            Phase::Values { untried, .. } => (*untried, self.has_changed) = (None, true),
            _ => {}
        }
    }

    /// `catalog` keeps valid arguments valid, and harmless.
    pub fn propose(&mut self, catalog: &Catalog) -> Option<Script> {
        loop {
            let count = self.best.0.len();
            match &mut self.phase {
                Phase::Names { untried } => {
                    let Some(name) = untried.pop() else {
                        self.phase = Phase::kinds(&self.best);
                        continue;
                    };
                    let mut fewer = self.best.clone();
                    fewer.0.retain(|it| it.step.name.as_ref().map_or(it.step.wait != Wait::Never, |own| *own == name));
                    if let Some(fewer) = tidied(fewer).filter(|fewer| fewer.0.len() < count) {
                        return Some(fewer);
                    }
                }
                Phase::Kinds { untried } => {
                    let Some(mut kinds) = untried.pop() else {
                        self.phase = Phase::Steps { length: count.div_ceil(2), end: count };
                        continue;
                    };
                    let mut fewer = self.best.clone();
                    fewer.0.retain(|it| !kinds.contains(&kind(&it.step)));
                    if kinds.len() > 1 && fewer.0.len() < count {
                        untried.extend([kinds.split_off(kinds.len() / 2), kinds]);
                    }
                    if let Some(fewer) = tidied(fewer).filter(|fewer| fewer.0.len() < count) {
                        return Some(fewer);
                    }
                }
                Phase::Steps { length: 0, .. } if count > MAX_STEPS_TO_EDIT => return None,
                Phase::Steps { length: 0, .. } => self.phase = Phase::Values { step: 0, untried: None },
                Phase::Steps { length, end } if *end == 0 || *length >= count => {
                    (*length, *end) = (if *length == 1 { 0 } else { length.div_ceil(2) }, count);
                }
                Phase::Steps { length, end } => {
                    let (mut fewer, removed) = (self.best.clone(), end.saturating_sub(*length)..*end);
                    *end = removed.start;
                    fewer.0.drain(removed);
                    if let Some(fewer) = tidied(fewer) {
                        return Some(fewer);
                    }
                }
                Phase::Values { step, .. } if *step >= count => {
                    (std::mem::take(&mut self.has_changed) && count > 1).then_some(())?;
                    self.phase = Phase::Steps { length: 1, end: count };
                }
                Phase::Values { step, untried } => {
                    let edits = || plainer(&self.best.0[*step].step, catalog).into_iter().rev().collect();
                    let Some(edited) = untried.get_or_insert_with(edits).pop() else {
                        (*step, *untried) = (*step + 1, None);
                        continue;
                    };
                    let mut script = self.best.clone();
                    script.0[*step].step = edited;
                    if let Some(script) = tidied(script) {
                        return Some(script);
                    }
                }
            }
        }
    }
}

impl Phase {
    fn first(script: &Script) -> Self {
        let mut names: Vec<_> = script.0.iter().filter_map(|it| it.step.name.clone()).collect();
        let is_one_episode = BTreeSet::from_iter(&names).len() == names.len();
        names.retain(|_| is_one_episode);
        Self::Names { untried: names }
    }

    fn kinds(script: &Script) -> Self {
        let kinds: BTreeSet<_> = script.0.iter().map(|it| kind(&it.step)).collect();
        Self::Kinds { untried: Vec::from_iter((script.0.len() > MAX_STEPS_TO_EDIT).then(|| Vec::from_iter(kinds))) }
    }
}

fn kind(step: &Step) -> String {
    let name = step.params.as_ref().and_then(|params| params["name"].as_str());
    [step.request.as_deref(), name].map(Option::unwrap_or_default).join(" ")
}

/// Without the names that nothing uses, and without the steps that use a name which is gone.
pub(super) fn tidied(mut script: Script) -> Option<Script> {
    let mut defined = BTreeSet::new();
    script.0.retain(|it| {
        let is_whole = uses(&it.step).iter().all(|name| defined.contains(name));
        defined.extend(it.step.name.iter().chain(it.step.capture.keys()).filter(|_| is_whole).cloned());
        is_whole
    });
    script.0.dedup_by(|next, first| {
        let lengths =
            next.step.pause.as_ref().and_then(Value::as_u64).zip(first.step.pause.as_ref().and_then(Value::as_u64));
        lengths
            .filter(|_| next.session == first.session)
            .map(|(a, b)| first.step.pause = Some((a + b).into()))
            .is_some()
    });
    let used: BTreeSet<_> = script.0.iter().flat_map(|it| uses(&it.step)).collect();
    for step in script.0.iter_mut().map(|it| &mut it.step) {
        step.capture.retain(|name, _| used.contains(name));
        step.name.take_if(|name| !used.contains(name));
    }
    Some(script).filter(|script| !script.0.is_empty())
}

/// The variables that a value names. `$${` is no variable, but a literal `${`.
fn variables(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(variables).collect(),
        Value::Object(all) => all.values().flat_map(variables).collect(),
        Value::String(text) => {
            let openings = text.match_indices("${").filter(|(at, _)| !text[..*at].ends_with('$'));
            openings.filter_map(|(at, _)| Some(text[at + 2..].split_once('}')?.0.to_owned())).collect()
        }
        _ => Vec::new(),
    }
}

fn uses(step: &Step) -> Vec<String> {
    let names = [&step.cancel, &step.disconnect, &step.await_].into_iter().flatten().filter(|name| *name != "*");
    names.cloned().chain(step.params.iter().flat_map(variables)).collect()
}

/// Names, URIs and raw bytes stay as they are: a shorter one could name something else.
fn plainer(step: &Step, catalog: &Catalog) -> Vec<Step> {
    let mut all = Vec::new();
    let mut edit = |applies: bool, change: &dyn Fn(&mut Step)| {
        all.extend(applies.then(|| step.clone()).map(|mut step| {
            change(&mut step);
            step
        }));
    };
    let is_hasty = step.request.is_some() && (step.wait != Wait::Settled || step.patience.is_some());
    edit(is_hasty, &|it| (it.wait, it.patience) = (Wait::Settled, None));
    edit(step.id.is_some(), &|it| it.id = None);
    edit(step.write == Write::Split, &|it| it.write = Write::Whole);
    edit(step.answer.is_some() || step.retry.is_some(), &|it| (it.answer, it.retry) = (None, None));
    let params = step.params.as_ref().or(step.json.as_ref().and_then(|message| message.get("params")));
    let Some(params) = params.filter(|params| params.is_object()) else { return all };
    let mut replace = |member: &str, value: Option<Value>| {
        edit(true, &|it| {
            let params = it.params.as_mut().or(it.json.as_mut().and_then(|message| message.get_mut("params")));
            let Some(Value::Object(params)) = params else { return };
            match &value {
                Some(value) => drop(params.insert(member.to_owned(), value.clone())),
                None => drop(params.shift_remove(member)),
            }
        });
    };
    for member in ["_meta", "context"].into_iter().filter(|it| step.json.is_none() && params.get(it).is_some()) {
        replace(member, None);
        simpler(&params[member]).into_iter().take(12).for_each(|value| replace(member, Some(value)));
    }
    if let Some(cursor) = params.get("cursor") {
        simpler(cursor).into_iter().for_each(|value| replace("cursor", Some(value)));
    }
    for value in simpler(&params["argument"]["value"]) {
        replace("argument", Some(serde_json::json!({"name": params["argument"]["name"], "value": value})));
    }
    if let Some(arguments) = params.get("arguments") {
        let tool = params["name"].as_str().and_then(|name| catalog.tools.get(name));
        let schema = tool.map(|tool| &tool.input);
        let keeps_links = |new: &Value| {
            let linked = crate::protocol::members(arguments).filter(|(_, old)| !variables(old).is_empty());
            linked.into_iter().all(|(name, old)| new.get(name).is_none_or(|new| new == old))
        };
        let smaller = schema.map_or_else(|| simpler(arguments), |schema| schema.simpler(arguments));
        smaller.into_iter().filter(keeps_links).for_each(|value| replace("arguments", Some(value)));
    }
    all
}
