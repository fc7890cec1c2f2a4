//! Bounds the work of a validation beforehand, because the validator cannot be interrupted.

use std::collections::HashSet;

use super::graph::{Graph, Node};
use crate::extent::Extent;

const MAX_VALUE_DEPTH: usize = 128;
const MAX_VISITS: u64 = 100_000;
const LIGHT_VISITS: u64 = 100;
/// Subschemas on the validator's call stack at once.
const MAX_NESTING: u64 = 400;
const MAX_PATTERNS: usize = 200;
/// `unevaluatedProperties` and `unevaluatedItems` run their siblings again.
const UNEVALUATED_FACTOR: u64 = 3;

pub(super) struct Load {
    /// By a value's depth, the most subschemas that can apply along one path through it.
    visits: Vec<u64>,
    /// Whether deeper values cost no more than the last entry.
    levels_off: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Cost {
    visits: u64,
    nesting: u64,
}

impl Load {
    pub fn of(graph: &Graph) -> Result<Self, String> {
        if graph.is_dynamic {
            return Err("the schema has dynamic references across several resources".into());
        }
        if count_patterns(graph) > MAX_PATTERNS {
            return Err(format!("the schema has more than {MAX_PATTERNS} patterns"));
        }
        let order = innermost_first(graph).ok_or("the schema refers to itself without end")?;
        let mut load = Self { visits: Vec::new(), levels_off: false };
        let mut shallower = vec![Cost::default(); graph.nodes.len()];
        while load.visits.len() <= MAX_VALUE_DEPTH && !load.levels_off {
            let mut costs = shallower.clone();
            for &id in &order {
                costs[id] = cost(&graph.nodes[id], &costs, &shallower);
            }
            // The generators expand every subschema, also those that no shallow value reaches.
            let has_long_chain = load.visits.is_empty() && costs.iter().any(|it| it.nesting > MAX_NESTING);
            if has_long_chain || costs[0].visits > MAX_VISITS || costs[0].nesting > MAX_NESTING {
                break;
            }
            load.visits.push(costs[0].visits);
            load.levels_off = costs == shallower;
            shallower = costs;
        }
        if load.visits.is_empty() {
            return Err("the schema combines too many subschemas".into());
        }
        Ok(load)
    }

    /// The most visits to subschemas that a value of this extent can take.
    pub fn work(&self, extent: Extent) -> u64 {
        let visits = self.visits.get(extent.depth).or(self.visits.last().filter(|_| self.levels_off));
        visits.map_or(u64::MAX, |visits| visits.saturating_mul(extent.size as u64))
    }

    /// Whether few subschemas apply to any one value, so that even its errors are few.
    pub fn is_light(&self) -> bool {
        self.levels_off && self.visits.last().is_some_and(|&visits| visits <= LIGHT_VISITS)
    }
}

fn cost(node: &Node, same_value: &[Cost], part: &[Cost]) -> Cost {
    let (mut visits, mut dearest_part, mut nesting, mut factor) = (1_u64, 0, 0, 1);
    for edge in &node.edges {
        let target = if edge.stays_in_place() { same_value[edge.to] } else { part[edge.to] };
        nesting = nesting.max(target.nesting);
        match edge.keyword {
            // A path through a value meets just one of these.
            "properties" | "additionalProperties" | "prefixItems" | "items" => {
                dearest_part = dearest_part.max(target.visits);
            }
            _ => visits = visits.saturating_add(target.visits),
        }
        if edge.keyword.starts_with("unevaluated") {
            factor = UNEVALUATED_FACTOR;
        }
    }
    Cost { visits: visits.saturating_add(dearest_part).saturating_mul(factor), nesting: nesting + 1 }
}

/// Every node after those that it applies in place; `None` if they form a cycle.
fn innermost_first(graph: &Graph) -> Option<Vec<usize>> {
    let mut waiting_for = vec![0; graph.nodes.len()];
    let mut users = vec![Vec::new(); graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        for edge in node.edges.iter().filter(|edge| edge.stays_in_place()) {
            waiting_for[id] += 1;
            users[edge.to].push(id);
        }
    }
    let mut order: Vec<_> = (0..graph.nodes.len()).filter(|&id| waiting_for[id] == 0).collect();
    for position in 0..graph.nodes.len() {
        for &user in &users[*order.get(position)?] {
            waiting_for[user] -= 1;
            if waiting_for[user] == 0 {
                order.push(user);
            }
        }
    }
    Some(order)
}

pub(super) fn count_patterns(graph: &Graph) -> usize {
    let patterns = graph.nodes.iter().flat_map(|node| {
        let for_names = node.edges_of("patternProperties").map(|edge| edge.name.as_str());
        for_names.chain(node.keywords.get("pattern").and_then(|pattern| pattern.as_str()))
    });
    patterns.collect::<HashSet<_>>().len()
}
