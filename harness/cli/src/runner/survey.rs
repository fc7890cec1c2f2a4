//! What exploring has learned about a server.

use std::time::Duration;

use mcp_assay_core::protocol::List;
use mcp_assay_spec::Revision;
use serde_json::{Value, json};

/// A call that takes this long leaves time to cancel it, or to send something while it runs.
pub const SLOW: Duration = Duration::from_millis(80);

pub struct Survey {
    pub revision: Revision,
    /// The lists that the server declares or serves, each with its number of pages.
    pub lists: Vec<(List, usize)>,
    /// The items of each list, in order.
    pub items: [Vec<Value>; 4],
    pub calls: Vec<Call>,
    /// Calls that were seen to change a list or a resource, each with the resource's URI.
    pub changes: Vec<(Value, Option<String>)>,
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
        Self { revision, lists: Vec::new(), items: Default::default(), calls: Vec::new(), changes: Vec::new() }
    }

    pub fn items(&self, list: List) -> &[Value] {
        &self.items[list as usize]
    }

    pub fn has(&self, list: List) -> bool {
        self.lists.iter().any(|(own, _)| *own == list)
    }

    /// The methods of the lists that are short enough to fetch again and again.
    pub fn short_lists(&self, max_pages: usize) -> Vec<&'static str> {
        self.lists.iter().filter(|(_, pages)| (1..=max_pages).contains(pages)).map(|(list, _)| list.method()).collect()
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
