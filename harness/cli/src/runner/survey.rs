//! What exploring has learned about a server.

use std::{cell::Cell, rc::Rc, time::Duration};

use mcp_assay_core::{
    event::ConnectionId,
    ledger::{Catalog, Tool},
    protocol::List,
};
use mcp_assay_schema::Hints;
use mcp_assay_spec::Revision;
use serde_json::{Value, json};

use crate::client::{Server, tool_refusal};

/// A call that takes this long leaves time to cancel it, or to send something while it runs.
pub const SLOW: Duration = Duration::from_millis(80);

/// The resources that are subscribed to, and read again to see whether they change.
pub const MAX_WATCHED_RESOURCES: usize = 5;

const MAX_ITEMS: usize = 1000;
const MAX_REPEATED_ITEMS: usize = 10_000;
/// Pages up to this size cost about the same.
const SMALL_PAGE: usize = 200;

pub struct Survey {
    pub revision: Revision,
    /// The lists that the server declares or serves, each with its number of pages.
    pub lists: Vec<(List, usize)>,
    /// The names or URIs of each list, in order.
    keys: [Vec<String>; 4],
    /// The items of each list, or of a long one as many as are spread over it.
    items: [Vec<Value>; 4],
    /// The connection that the main lane has now.
    pub main: Cell<Option<ConnectionId>>,
    pub calls: Vec<Call>,
    /// Calls that were seen to change a list or a resource, each with the resource's URI.
    pub changes: Vec<(Value, Option<String>)>,
    /// Values that results have held.
    pub hints: Hints,
}

/// A call of a tool, prompt or resource, and how it went.
#[derive(Clone, Default)]
pub struct Call {
    pub method: String,
    pub params: Value,
    /// `None` when no reply came.
    pub took: Option<Duration>,
    pub succeeded: bool,
    pub progress_reports: usize,
    /// The severities of its log messages.
    pub logs: Vec<usize>,
    /// What it asked the client for, each with `method` and `params`.
    pub asks: Vec<Value>,
}

impl Call {
    pub fn name(&self) -> &str {
        self.params["name"].as_str().or(self.params["uri"].as_str()).unwrap_or_default()
    }

    pub fn is_tool(&self) -> bool {
        self.method == "tools/call"
    }

    pub fn is_quick(&self) -> bool {
        self.took.is_some_and(|took| took < SLOW)
    }

    pub fn asks(&self, matches: impl Fn(&Value) -> bool) -> bool {
        self.asks.iter().any(matches)
    }

    /// As a value of a case's variable.
    pub fn value(&self) -> Value {
        call(&self.method, self.params.clone())
    }

    pub fn with_arguments(&self, arguments: Value) -> Value {
        call(&self.method, json!({"name": self.name(), "arguments": arguments}))
    }
}

pub fn call(method: &str, params: Value) -> Value {
    json!({"method": method, "params": params})
}

impl Survey {
    pub fn new(revision: Revision) -> Self {
        Self {
            revision,
            lists: Vec::new(),
            keys: Default::default(),
            items: Default::default(),
            main: Cell::new(None),
            calls: Vec::new(),
            changes: Vec::new(),
            hints: Hints::default(),
        }
    }

    pub fn take_list(&mut self, list: List, keys: Vec<String>, catalog: &Catalog) {
        self.items[list as usize] = spread(&keys, MAX_ITEMS).filter_map(|key| catalog.item(list, key)).collect();
        self.keys[list as usize] = keys;
    }

    pub fn keys(&self, list: List) -> &[String] {
        &self.keys[list as usize]
    }

    pub fn items(&self, list: List) -> &[Value] {
        &self.items[list as usize]
    }

    pub fn has(&self, list: List) -> bool {
        self.lists.iter().any(|(own, _)| *own == list)
    }

    /// The list with the smallest pages, if they are cheap enough to stand for any request.
    pub fn cheapest_list(&self) -> Option<List> {
        let served = self.lists.iter().filter(|(list, pages)| *pages > 0 && *list != List::Templates);
        let page_sizes = served.map(|(list, pages)| (*list, self.keys(*list).len() / pages));
        let (list, size) = page_sizes.min_by_key(|(_, size)| size / SMALL_PAGE)?;
        (size <= MAX_ITEMS).then_some(list)
    }

    /// The methods of the lists that are short enough to fetch again and again.
    pub fn short_lists(&self, max_pages: usize) -> Vec<&'static str> {
        let is_short = |(list, pages): &&(List, usize)| {
            (1..=max_pages).contains(pages) && self.keys(*list).len() <= MAX_REPEATED_ITEMS
        };
        self.lists.iter().filter(is_short).map(|(list, _)| list.method()).collect()
    }

    pub fn declares(&self, server: &Server, path: &str) -> bool {
        server.hub.ledger().catalog(self.revision).declares(path) == Some(true)
    }

    /// One quick call of each of the methods that name something.
    pub fn named_calls(&self) -> Vec<&Call> {
        let of = |method| self.pick(1, move |it| it.method == method && it.is_quick() && it.asks.is_empty());
        ["tools/call", "prompts/get", "resources/read"].into_iter().flat_map(of).collect()
    }

    /// All of the listed tools that the safe defaults let us call, in order.
    pub fn permitted_tools(&self, server: &Server) -> Vec<(String, Rc<Tool>)> {
        let (ledger, options) = (server.hub.ledger(), &server.settings.options);
        let names = self.keys(List::Tools).iter();
        let permitted = names.filter(|name| tool_refusal(options, &ledger, self.revision, name).is_none());
        permitted
            .filter_map(|name| Some((name.clone(), ledger.catalog(self.revision).tools.get(name)?.clone())))
            .collect()
    }

    /// Arguments for a tool, the user's first.
    pub fn examples(&self, server: &Server, name: &str, tool: &Tool) -> Vec<Value> {
        let supplied = server.settings.options.tools.get(name).into_iter().flat_map(|it| &it.arguments);
        let mut examples: Vec<Value> = supplied.cloned().map(Value::Object).collect();
        examples
            .extend(server.hub.work(|| tool.input.valid_examples(&self.hints)).into_iter().filter(Value::is_object));
        // A server that keeps to the client's roots refuses every path but ours.
        let keeps_to_roots = server.hub.ledger().connections().any(|it| it.heard("roots/list").next().is_some());
        if let Some((mut example, root)) = examples.first().cloned().filter(|_| keeps_to_roots).zip(server.root()) {
            let paths =
                example.as_object_mut().into_iter().flat_map(|it| it.values_mut()).filter(|value| *value == ".");
            if paths.map(|path| *path = root.to_string_lossy().into()).count() > 0 {
                examples.insert(1, example);
            }
        }
        if examples.is_empty() { vec![json!({})] } else { examples }
    }

    /// One call for each name that `fits`, successes first. Calls that change things are left out.
    pub fn pick(&self, most: usize, fits: impl Fn(&Call) -> bool) -> Vec<&Call> {
        let changes_things =
            |call: &Call| self.changes.iter().any(|(params, _)| call.is_tool() && params["name"] == call.name());
        let mut fitting: Vec<_> =
            self.calls.iter().filter(|call| call.took.is_some() && fits(call) && !changes_things(call)).collect();
        fitting.sort_by_key(|call| !call.succeeded);
        let mut seen = std::collections::HashSet::new();
        fitting.into_iter().filter(|call| seen.insert((&call.method, call.name()))).take(most).collect()
    }
}

/// At most `most` of the items, spread evenly from the first to the last.
pub fn spread<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    let count = items.len().min(most);
    (0..count).map(move |index| &items[index * (items.len() - 1) / (count - 1).max(1)])
}
