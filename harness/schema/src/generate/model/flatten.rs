//! Expands references and combinators into alternatives, and finds every place.

use std::{collections::HashMap, rc::Rc, sync::Arc};

use super::{Place, PlaceId, merge::Merged};
use crate::{
    generate::{form::Form, pattern::Pattern},
    user::graph::Graph,
};

const MAX_ALTERNATIVES: usize = 64;
/// Subschemas and their values to look at in all. Places beyond that get no forms.
const BUDGET: usize = 200_000;

/// Subschemas that must all hold.
pub(super) type Conjunction = Vec<usize>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub subschemas: Conjunction,
    pub name: String,
    /// The description of the enclosing array, for items that have none.
    pub description: Arc<str>,
}

pub(super) struct Flattener<'a> {
    pub graph: &'a Graph,
    requests: Vec<Request>,
    ids: HashMap<Request, PlaceId>,
    expansions: HashMap<usize, Rc<[Conjunction]>>,
    patterns: HashMap<String, Arc<Pattern>>,
    spent: usize,
}

pub(super) fn places(graph: &Graph) -> Vec<Place> {
    let (requests, ids, expansions, patterns) = Default::default();
    let mut flattener = Flattener { graph, requests, ids, expansions, patterns, spent: 0 };
    flattener.place(vec![0], "", &Arc::default());

    let mut places = Vec::new();
    while let Some(request) = flattener.requests.get(places.len()).cloned() {
        let mut place = Place::default();
        for alternative in flattener.all_of(&request.subschemas) {
            let nodes: Vec<_> = alternative.iter().map(|&id| &graph.nodes[id]).collect();
            let size: usize = nodes.iter().map(|node| node.size).sum();
            if flattener.spend(size + request.name.len() / 16) {
                let merged = Merged::new(nodes, &request);
                place.forms.extend(merged.forms(&mut flattener, places.is_empty()));
            }
        }
        place.forms.sort_by_key(Form::rank);
        places.push(place);
    }
    places
}

impl Flattener<'_> {
    /// The place for values that satisfy `subschemas`. Its forms are worked out later.
    pub fn place(&mut self, mut subschemas: Conjunction, name: &str, description: &Arc<str>) -> PlaceId {
        subschemas.sort_unstable();
        subschemas.dedup();
        self.spend(1 + subschemas.len());
        let request = Request { subschemas, name: name.into(), description: description.clone() };
        *self.ids.entry(request).or_insert_with_key(|request| {
            self.requests.push(request.clone());
            self.requests.len() - 1
        })
    }

    pub fn pattern(&mut self, source: &str) -> Arc<Pattern> {
        self.patterns.entry(source.into()).or_insert_with(|| Arc::new(Pattern::new(source))).clone()
    }

    /// Charges the budget, and tells whether any is left.
    pub fn spend(&mut self, amount: usize) -> bool {
        self.spent += amount;
        self.spent <= BUDGET
    }

    fn all_of(&mut self, subschemas: &[usize]) -> Vec<Conjunction> {
        let mut alternatives = vec![Vec::new()];
        for &id in subschemas {
            let expansion = self.expand(id);
            alternatives = self.product(&alternatives, &expansion);
        }
        alternatives
    }

    /// The ways to satisfy one subschema. `Load` has made sure that this recursion ends.
    fn expand(&mut self, id: usize) -> Rc<[Conjunction]> {
        if let Some(known) = self.expansions.get(&id) {
            return known.clone();
        }
        let node = &self.graph.nodes[id];
        let always: Vec<_> = node.targets("$ref").chain(node.targets("allOf")).collect();
        let always = self.all_of(&always);
        let mut alternatives = self.product(&[vec![id]], &always);

        let branches = |keyword| node.targets(keyword).map(|branch| vec![branch]).collect();
        let mut unions: Vec<Vec<Conjunction>> = vec![branches("anyOf"), branches("oneOf")];
        if let Some(condition) = node.targets("if").next() {
            let holds = node.targets("then").chain([condition]).collect();
            unions.push(vec![holds, node.targets("else").collect()]);
        }
        for union in unions.iter().filter(|union| !union.is_empty()) {
            let options: Vec<_> = union.iter().flat_map(|branch| self.all_of(branch)).collect();
            alternatives = self.product(&alternatives, &options);
        }
        if node.is_false {
            alternatives.clear();
        }
        self.expansions.entry(id).or_insert(alternatives.into()).clone()
    }

    fn product(&mut self, left: &[Conjunction], right: &[Conjunction]) -> Vec<Conjunction> {
        let pairs = left.iter().flat_map(|first| right.iter().map(move |second| (first, second)));
        let affordable =
            pairs.take(MAX_ALTERNATIVES).take_while(|(first, second)| self.spend(1 + (first.len() + second.len()) / 8));
        affordable
            .map(|(first, second)| {
                let fresh = second.iter().filter(|id| !first.contains(id));
                first.iter().chain(fresh).copied().collect()
            })
            .collect()
    }
}
