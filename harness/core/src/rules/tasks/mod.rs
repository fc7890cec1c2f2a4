//! Tasks: the core feature of 2025-11-25, and the extension of 2026-07-28. The two differ in much,
//! so they have rules of their own, and share only the ways of reading a task's history.

pub mod calls;
pub mod extension;
pub mod extension_polling;
pub mod messages;
pub mod operations;
pub mod requestor;

use std::time::Duration;

use mcp_assay_schema::shapes;

use super::{
    prelude::*,
    texts::{differing_bytes, is_iso_8601},
};
use crate::{
    ledger::Connection,
    protocol::task::{self, is_terminal},
};

/// Fewer characters cannot hold 64 random bits, in any alphabet that ids are written in.
const SHORTEST_ID: usize = 10;
/// Random ids do not agree in all but this many characters, as counters and clocks do.
const FEWEST_DIFFERENCES: usize = 6;

/// The task that a request names.
fn named(request: &Exchange) -> Option<&str> {
    request.params()["taskId"].as_str()
}

/// The task as a handle, or the result of `tasks/get` or `tasks/cancel`, shows it.
fn state(request: &Exchange) -> Option<&Value> {
    let is_read = ["tasks/get", "tasks/cancel"].contains(&request.method());
    request.task_handle().or(request.result().filter(|it| is_read && it.get("status").is_some()))
}

/// The result of a sound `tasks/get`.
fn polled(request: &Exchange) -> Option<&Value> {
    request.result().filter(|_| request.is_sound_call("tasks/get"))
}

/// Whether a task id means there what it means here. Each process and session may count its own.
fn shares_tasks(other: &Exchange, connection: &Connection) -> bool {
    other.connection == connection.id || (connection.transport == Http && connection.session.is_none())
}

fn creation<'a>(id: &str, scene: &Scene<'a>) -> Option<&'a Exchange> {
    scene
        .task_calls()
        .find(|it| shares_tasks(it, scene.connection) && it.task_handle().is_some_and(|task| task["taskId"] == id))
}

/// What was settled about the same task before this request went out, back to its creation. Newest first.
fn earlier<'a>(request: &Exchange, scene: &Scene<'a>) -> impl Iterator<Item = &'a Exchange> + use<'a> {
    let (id, sent) = (named(request).unwrap_or_default().to_owned(), request.sent);
    let (start, connection) = (creation(&id, scene).map(|it| it.id), scene.connection);
    let since_creation = scene.everywhere().rev().take_while(move |it| start.is_some_and(|start| it.id >= start));
    since_creation
        .filter(move |it| shares_tasks(it, connection))
        .filter(move |it| (Some(it.id) == start || named(it) == Some(&id)) && it.settled.is_some_and(|at| at < sent))
}

fn last_state<'a>(request: &Exchange, scene: &Scene<'a>) -> Option<(&'a Exchange, &'a Value)> {
    earlier(request, scene).find_map(|it| Some((it, state(it)?)))
}

/// Whether a request names a task that we made up.
fn is_invented(request: &Exchange) -> bool {
    request.is_sound() && named(request).is_some_and(|id| id.contains(INVENTED))
}

/// Whether the task's retention time, as last stated, had surely not run out by the reply.
fn is_within_ttl(request: &Exchange, scene: &Scene) -> Option<bool> {
    let ttl = last_state(request, scene)?.1.get(if scene.revision.is_stateless() { "ttlMs" } else { "ttl" })?;
    let age = request.settled?.since(creation(named(request)?, scene)?.sent);
    Some(ttl.is_null() || age < Duration::from_millis(ttl.as_u64()?))
}

fn is_kept(request: &Exchange, scene: &Scene) -> Judgement {
    given(request.is_sound_call("tasks/get") && is_within_ttl(request, scene)?)?;
    given(!earlier(request, scene).any(|it| it.method() == "tasks/cancel" && it.result().is_some()))?;
    given(request.result().is_some() || request.code()? == code::INVALID_PARAMS)?;
    served(request).citing(last_state(request, scene)?.0.id)
}

fn stays_terminal(request: &Exchange, scene: &Scene) -> Judgement {
    let now = &polled(request).filter(|it| it["taskId"].as_str() == named(request))?["status"];
    let (before, task) = last_state(request, scene).filter(|(_, task)| is_terminal(task))?;
    given(is_within_ttl(request, scene)?)?;
    require(*now == task["status"], format_args!("the status {}", task["status"]), now)
        .at("/result/status")
        .citing(before.id)
}

fn has_timestamps(request: &Exchange) -> Judgement {
    let task = state(request)?;
    all(["createdAt", "lastUpdatedAt"].map(|member| {
        let text = task[member].as_str()?;
        let has_time = text.split_once(['T', 't', ' ']).is_some_and(|(_, time)| time.starts_with(char::is_numeric));
        let is_readable = is_iso_8601(text) && has_time;
        // RFC 3339 lets a space stand for the `T`, and most parsers take it.
        require(is_readable && !text.contains(' '), format_args!("an ISO 8601 time in {member}"), &task[member])
            .about(member)
            .at_most_if(is_readable, Warn)
    }))
}

fn other_ids<'a>(call: &Exchange, scene: &Scene<'a>) -> impl Iterator<Item = (&'a Exchange, &'a str)> + use<'a> {
    let own = call.id;
    let others = scene.task_calls().filter(move |it| it.id != own);
    others.filter_map(|it| Some((it, it.task_handle()?["taskId"].as_str()?)))
}

fn is_unguessable(call: &Exchange, scene: &Scene) -> Judgement {
    let id = call.task_handle()?["taskId"].as_str()?;
    if id.len() < SHORTEST_ID {
        return broken("a long random id", format_args!("{id:?}")).about("task ids");
    }
    let (before, other) = other_ids(call, scene).find(|(_, other)| *other != id)?;
    let differences = differing_bytes(id, other);
    require(differences >= FEWEST_DIFFERENCES, "random ids", format_args!("{other:?}, then {id:?}"))
        .about("task ids")
        .citing(before.id)
}

fn explains_failure(request: &Exchange) -> Judgement {
    let task = polled(request).filter(|it| it["status"] == "failed")?;
    require(task["statusMessage"].as_str().is_some_and(|it| !it.is_empty()), "a statusMessage", "none").at("/result")
}

fn has_shape(value: &Value, shape: &str, base: &str, scene: &Scene) -> Judgement {
    let found = shapes::validate(scene.revision, shape, value)?;
    let judged = found.iter().filter(|it| it.missing.as_deref() != Some("resultType"));
    all(judged.map(|it| violated(it, base)).chain([held()]))
}

/// The task that `_meta` ties a result or params to.
fn related(body: &Value) -> Option<&Value> {
    body["_meta"].get(meta::RELATED_TASK).map(|it| &it["taskId"])
}

fn declares_extension(request: &Exchange) -> bool {
    task::has_extension(&request.request.client)
}

fn offers_extension(scene: &Scene) -> Option<bool> {
    scene.ledger.capabilities(scene.connection).map(task::has_extension)
}
