//! A tool, prompt, template or completion: a schema to draw values from, and what is known of it.

use std::{collections::HashSet, rc::Rc, time::Duration};

use iri_string::{
    spec::UriSpec,
    template::{UriTemplateStr, simple_context::SimpleContext},
};
use mcp_assay_schema::{Hints, UserSchema, Values};
use serde_json::{Map, Value, json};

use super::{Dice, lead::Supplier};
use crate::protocol::members;

const PAGERS: [&str; 8] = ["cursor", "pagetoken", "page_token", "continuation", "page", "offset", "token", "after"];
const MAX_KEPT: usize = 64;
/// A tool that echoes its input has no end of shapes.
const MAX_SHAPES: usize = 1024;
/// One in this many of the planned inputs breaks the schema, and far fewer of the random ones.
const BROKEN_EVERY: usize = 6;
const BROKEN_SELDOM: usize = 24;
/// Until this many planned values are sent, a target has a full share however small it is.
const FOREMOST: usize = 80;

pub(super) enum Kind {
    Tool(String),
    Prompt(String),
    Template(String),
    /// With the reference. The value holds the argument to complete, and those for its context.
    Completion(Value, String),
}

pub(super) struct Target {
    pub label: Rc<str>,
    pub kind: Kind,
    pub schema: UserSchema,
    /// The argument that says which page of results to give.
    pub pager: Option<String>,
    pub habits: Habits,
    pub supplier: Supplier,
    /// The first value that succeeded.
    pub usual: Option<Value>,
    /// Values that drew a new shape of reply.
    kept: Vec<Value>,
    shapes: HashSet<u64>,
    /// Boundaries and broken constraints in a fixed order, and how many of them have been sent.
    plan: Option<Vec<Value>>,
    sent: usize,
    broken: Option<Vec<Value>>,
    random: Option<Values>,
}

/// What its replies have shown.
#[derive(Default)]
pub(super) struct Habits {
    /// Its plainest call is not worth waiting for.
    pub is_slow: bool,
    /// While it works, the server answers nothing else.
    pub blocks: bool,
    /// It asks the client for something, which takes a conversation of its own.
    pub asks: bool,
    /// Its replies are too large to ask for more than a few.
    pub is_huge: bool,
    pub reports_progress: bool,
    /// Under the tasks extension; `None` until it has been tried.
    pub runs_as_task: Option<bool>,
    /// A value on which it takes long enough to be interrupted, and how long if that is known.
    pub lengthy: Option<(Value, Option<Duration>)>,
    pub successes: usize,
    pub refusals: usize,
    pub refusals_running: usize,
}

impl Habits {
    pub fn is_quick(&self) -> bool {
        !self.is_slow && !self.asks && !self.is_huge
    }

    /// The value of its first call, while that and all like it have not ended.
    pub fn stuck_on(&self) -> Option<&Value> {
        self.lengthy.as_ref().filter(|(_, took)| took.is_none()).map(|(value, _)| value)
    }

    /// Whether it refuses a good part of the valid values, as a tool does that looks something up.
    pub fn is_picky(&self) -> bool {
        self.refusals * 4 >= self.successes
    }
}

impl Target {
    pub fn new(label: String, kind: Kind, schema: UserSchema) -> Self {
        let (habits, supplier, usual, kept, shapes, plan, sent, broken, random) = Default::default();
        let names = || members(&schema.raw()["properties"]).map(|(name, _)| name);
        let ending_in = |ending: &str| names().find(|name| name.to_ascii_lowercase().ends_with(ending)).cloned();
        let pager = PAGERS.into_iter().find_map(ending_in).filter(|_| matches!(kind, Kind::Tool(_)));
        Self {
            label: label.into(),
            kind,
            pager,
            schema,
            habits,
            supplier,
            usual,
            kept,
            shapes,
            plan,
            sent,
            broken,
            random,
        }
    }

    pub fn is_tool(&self) -> bool {
        matches!(self.kind, Kind::Tool(_))
    }

    pub fn method(&self) -> &'static str {
        match self.kind {
            Kind::Tool(_) => "tools/call",
            Kind::Prompt(_) => "prompts/get",
            Kind::Template(_) => "resources/read",
            Kind::Completion(..) => "completion/complete",
        }
    }

    /// How much there is left to explore in it.
    pub fn weight(&self) -> f64 {
        match self.kind {
            _ if self.habits.is_huge => 0.001,
            _ if self.plan.as_ref().is_none_or(|plan| self.sent < plan.len().min(FOREMOST)) => 1.0,
            Kind::Tool(_) if self.schema.raw()["properties"].as_object().is_some_and(Map::is_empty) => 0.2,
            Kind::Tool(_) => 1.0,
            Kind::Prompt(_) | Kind::Template(_) => 0.3,
            Kind::Completion(..) => 0.1,
        }
    }

    pub fn params(&self, mut value: Value) -> Value {
        match &self.kind {
            Kind::Tool(name) | Kind::Prompt(name) => {
                Value::from_iter([("name", Value::from(name.as_str())), ("arguments", value)])
            }
            Kind::Template(template) => json!({"uri": expand(template, &value)}),
            Kind::Completion(reference, name) => {
                let typed = value.as_object_mut().and_then(|all| all.shift_remove(name));
                let mut params = json!({"ref": reference, "argument": {"name": name, "value": typed}});
                if members(&value).next().is_some() {
                    params["context"] = json!({"arguments": value});
                }
                params
            }
        }
    }

    /// Whether these are the params of this template or completion.
    pub fn could_give(&self, params: &Value) -> bool {
        match &self.kind {
            Kind::Template(template) => {
                let stem = template.split('{').next().unwrap_or_default();
                params["uri"].as_str().is_some_and(|uri| uri.starts_with(stem))
            }
            Kind::Completion(reference, name) => params["ref"] == *reference && params["argument"]["name"] == **name,
            Kind::Tool(_) | Kind::Prompt(_) => false,
        }
    }

    pub fn call(&self, value: Value) -> (&'static str, Value) {
        (self.method(), self.params(value))
    }

    /// The value that is most likely to succeed.
    pub fn plain(&self, hints: &Hints) -> Value {
        let example = || self.schema.valid_examples(hints).into_iter().find(Value::is_object);
        match self.kind {
            Kind::Completion(_, ref name) => json!({name: ""}),
            _ => self.usual.as_ref().or(self.kept.first()).cloned().or_else(example).unwrap_or(json!({})),
        }
    }

    pub fn suggest(&mut self, value: Value) {
        self.kept.push(value);
    }

    /// Takes the first value that succeeds. What was planned around one that fails is planned again.
    pub fn succeed_with(&mut self, value: Value) {
        self.usual = Some(value);
        (self.plan, self.sent, self.broken) = (None, 0, None);
    }

    /// The generator that is part `part.0` of `part.1` starts with its own share of the plan.
    pub fn next_planned(&mut self, hints: &Hints, part: (usize, usize)) -> Option<Value> {
        let (sent, (own, parts)) = (self.sent, part);
        let plan = self.plan(hints);
        let rows = plan.len().div_ceil(parts).max(1);
        let place = (sent % rows * parts + (own + sent / rows) % parts).min(plan.len().checked_sub(1)?);
        let value = (sent < rows * parts).then(|| plan[place].clone())?;
        self.sent += 1;
        Some(value)
    }

    /// Any planned value, the most telling most often.
    pub fn any_planned(&mut self, hints: &Hints, dice: &mut Dice) -> Option<Value> {
        let (plan, most) = (self.plan(hints), dice.pick([FOREMOST / 4, FOREMOST, usize::MAX]));
        dice.one_of(&plan[..plan.len().min(most)]).cloned()
    }

    fn plan(&mut self, hints: &Hints) -> &[Value] {
        if self.plan.is_none() {
            let (mut broken, mut all) =
                (self.broken(hints).to_vec().into_iter(), Vec::from_iter(self.kept.first().cloned()));
            for (index, valid) in
                self.schema.boundary_examples_around(&self.plain(hints), hints).into_iter().enumerate()
            {
                all.push(valid);
                all.extend((index % BROKEN_EVERY == 1).then(|| broken.next()).flatten());
            }
            all.extend(broken);
            self.plan = Some(all);
        }
        self.plan.as_deref().unwrap_or_default()
    }

    fn broken(&mut self, hints: &Hints) -> &[Value] {
        if self.broken.is_none() {
            let plain = self.plain(hints);
            let examples = self.schema.invalid_examples(&plain).into_iter().map(|it| it.value);
            self.broken = Some(examples.chain(mistyped(&plain)).collect());
        }
        self.broken.as_deref().unwrap_or_default()
    }

    /// A valid value: new, or a change to one that was kept.
    pub fn valid(&mut self, hints: &Hints, dice: &mut Dice) -> Value {
        if let Some(kept) = dice.one_in(2).then(|| dice.one_of(&self.kept)).flatten() {
            return self.schema.mutate(kept, dice.rng());
        }
        self.random.get_or_insert_with(|| self.schema.random_values(hints)).draw(dice.rng()).unwrap_or(json!({}))
    }

    /// A valid value that is likely to succeed.
    pub fn likely(&mut self, hints: &Hints, dice: &mut Dice) -> Value {
        self.usual.clone().filter(|_| !dice.one_in(3)).unwrap_or_else(|| self.valid(hints, dice))
    }

    /// Mostly a valid value.
    pub fn any(&mut self, hints: &Hints, dice: &mut Dice) -> Value {
        let broken = dice.one_in(BROKEN_SELDOM).then(|| dice.one_of(self.broken(hints)).cloned());
        broken.flatten().unwrap_or_else(|| self.valid(hints, dice))
    }

    /// Whether no reply had this shape before.
    pub fn is_new(&mut self, shape: u64) -> bool {
        self.shapes.len() < MAX_SHAPES && self.shapes.insert(shape)
    }

    pub fn keep(&mut self, value: Value) {
        match self.kept.len() {
            MAX_KEPT => self.kept[self.shapes.len() % MAX_KEPT] = value,
            _ => self.kept.push(value),
        }
    }
}

/// Each member as what code that trusts its input trips over. None of these can name a host or a wait.
fn mistyped(plain: &Value) -> impl Iterator<Item = Value> {
    [json!(null), json!([null]), json!(true)].into_iter().flat_map(move |other| {
        let with_other = move |(name, _): (&String, &Value)| {
            let mut value = plain.clone();
            value[name] = other.clone();
            value
        };
        members(plain).map(with_other)
    })
}

fn expand(template: &str, variables: &Value) -> String {
    let mut context = SimpleContext::new();
    for (name, value) in members(variables) {
        context.insert(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    let uri =
        UriTemplateStr::new(template).ok().and_then(|it| Some(it.expand::<UriSpec, _>(&context).ok()?.to_string()));
    uri.unwrap_or_else(|| template.to_owned())
}
