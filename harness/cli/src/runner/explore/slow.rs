//! Finds a call that lasts long enough to be interrupted.

use std::rc::Rc;

use mcp_assay_core::{ledger::Tool, protocol::members};
use mcp_assay_schema::Verdict;
use serde_json::{Value, json};

use super::{Explorer, Unopened};

impl Explorer<'_> {
    /// Generated arguments make tools quick, but cancelling needs one that takes a moment.
    pub(super) async fn find_a_slow_call(&mut self, tools: &[(String, Rc<Tool>)]) -> Result<(), Unopened> {
        if self.survey.calls.iter().any(|it| it.is_tool() && it.succeeded && !it.is_quick() && it.progress_reports > 0)
        {
            return Ok(());
        }
        let mut candidates =
            self.survey.pick(usize::MAX, |call| call.is_tool() && call.succeeded && call.asks.is_empty());
        candidates.sort_by_key(|call| call.progress_reports == 0);
        let slowed = candidates.into_iter().find_map(|call| {
            let (_, tool) = tools.iter().find(|(name, _)| name == call.name())?;
            Some(json!({"name": call.name(), "arguments": slowed(&call.params["arguments"], tool, call.progress_reports > 0)?}))
        });
        if let Some(params) = slowed {
            self.call("tools/call", params).await?;
        }
        self.drain().await
    }
}

/// The same arguments, but asking for about a third of a second, if a parameter says how long to take.
fn slowed(arguments: &Value, tool: &Tool, reports_progress: bool) -> Option<Value> {
    let sleeps = ["sleep", "wait", "slow", "delay", "long"]
        .iter()
        .any(|word| tool.definition["name"].as_str().is_some_and(|it| it.contains(word)));
    members(&tool.input.raw()["properties"]).filter(|_| sleeps || reports_progress).find_map(|(name, schema)| {
        let text = format!("{name} {}", schema["description"].as_str().unwrap_or_default()).to_ascii_lowercase();
        let lower = name.to_ascii_lowercase();
        let in_milliseconds = lower.ends_with("ms") || text.contains("millis") || text.contains(" ms");
        let lengths = match () {
            _ if in_milliseconds && (lower.contains("step") || lower.contains("interval")) => [json!(100), json!(50)],
            _ if in_milliseconds => [json!(300), json!(100)],
            _ if ["duration", "second", "delay", "sleep", "wait"].iter().any(|word| lower.contains(word)) => {
                [json!(0.3), json!(1)]
            }
            _ => return None,
        };
        lengths.into_iter().find_map(|length| {
            let mut slowed = arguments.clone();
            slowed.as_object_mut()?.insert(name.clone(), length);
            matches!(tool.input.validate(&slowed), Verdict::Valid).then_some(slowed)
        })
    })
}
