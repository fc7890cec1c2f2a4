//! The snapshot of what a server offers.

use std::collections::{BTreeMap, BTreeSet};

use mcp_assay_core::{
    Secrets,
    protocol::{List, put},
};
use mcp_assay_reports::{Outcome, RuleResult};
use mcp_assay_spec::Revision;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Class, classify, storable, with_diff};
use crate::{files::Format, packed::Packed, runner::Offered};

const UNCHANGED_RULE: &str = "snapshot/unchanged";

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    format: Format<1>,
    pub revisions: BTreeMap<Revision, Surface>,
}

/// Each thing that is offered, under a subject such as `tool find_orders`.
pub type Surface = BTreeMap<String, Packed>;

pub fn of(offered: &Offered, secrets: &Secrets) -> Surface {
    let mut surface = Surface::new();
    for member in ["capabilities", "instructions"] {
        let value = offered.greeting.get(member).filter(|value| !value.is_null());
        surface.extend(value.map(|value| (member.to_owned(), storable(value, secrets).into())));
    }
    for list in List::ALL {
        let named = |item: &Packed| {
            let mut item = without_volatile_members(list, storable(&item.unpack(), secrets));
            sort_sets(&mut item);
            (format!("{} {}", list.noun(), item[list.key()].as_str().unwrap_or_default()), Packed::from(item))
        };
        let mut items: Vec<_> = offered.items[list as usize].iter().map(named).collect();
        // Namesakes are numbered, in an order that does not depend on the server's.
        items.sort_by(|(_, a), (_, b)| a.cmp(b));
        items.dedup();
        for (name, item) in items {
            let mut subjects = (1..).map(|n| if n == 1 { name.clone() } else { format!("{name} ({n})") });
            let subject = subjects.find(|it| !surface.contains_key(it)).unwrap_or_default();
            surface.insert(subject, item);
        }
    }
    surface
}

/// A resource's size and date describe its content, which is no part of the surface.
fn without_volatile_members(list: List, mut item: Value) -> Value {
    if list == List::Resources {
        for pointer in ["/size", "/annotations/lastModified"] {
            put(&mut item, pointer, None);
        }
    }
    item
}

/// Sorts the arrays whose order means nothing.
fn sort_sets(value: &mut Value) {
    const SETS: [&str; 8] = ["required", "enum", "type", "anyOf", "oneOf", "allOf", "arguments", "audience"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(sort_sets),
        Value::Object(members) => {
            for (key, member) in members {
                sort_sets(member);
                if let Some(items) = member.as_array_mut().filter(|_| SETS.contains(&key.as_str())) {
                    items.sort_by_cached_key(|item| (item["name"].to_string(), item.to_string()));
                }
            }
        }
        _ => {}
    }
}

/// Whether it got a number for having the name of another.
fn is_namesake(subject: &str, item: &Value) -> bool {
    let Some((name, _)) = subject.rsplit_once(" (") else { return false };
    List::ALL.into_iter().any(|list| list.subject(item).is_some_and(|own| own == name))
}

/// A result for each thing that has changed, or else one pass.
pub fn compare(old: &Surface, new: &Surface, accepted: &[Class]) -> Vec<RuleResult> {
    let mut results = Vec::new();
    let written_otherwise = old.keys().chain(new.keys()).filter(|it| old.get(*it) != new.get(*it));
    for subject in written_otherwise.collect::<BTreeSet<_>>() {
        let [before, after] = &[old, new].map(|surface| surface.get(subject).map(Packed::unpack).unwrap_or_default());
        if before != after {
            let changes = if before.is_null() && is_namesake(subject, after) {
                vec![(Class::Breaking, "its name now has another definition, and a host may take either".to_owned())]
            } else {
                classify::changes(subject, before, after)
            };
            results.push(with_diff(drift(subject.clone(), changes, accepted), before, after));
        }
    }
    if results.is_empty() {
        results.push(RuleResult::plain(UNCHANGED_RULE, Outcome::Pass, String::new()));
    }
    results
}

/// The finding takes the gravest class that is not accepted.
pub fn drift(subject: String, mut changes: Vec<(Class, String)>, accepted: &[Class]) -> RuleResult {
    changes.sort_by_key(|(class, _)| (accepted.contains(class), *class));
    let class = changes.first().map_or(Class::Compatible, |(class, _)| *class);
    let actual = Vec::from_iter(changes.into_iter().map(|(_, what)| what)).join("; ");
    let expected = "what the snapshot holds; if the change is meant, run again with --update".to_owned();
    let mut result = RuleResult::failure(class.rule(), subject, class.requirement(), expected, actual);
    if accepted.contains(&class) {
        result.outcome = Outcome::Advice;
    }
    result
}
