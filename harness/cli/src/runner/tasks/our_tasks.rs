//! The tasks that we run for a server, when it adds `task` to sampling or elicitation.

use std::time::Duration;

use mcp_assay_core::{
    case::Answer,
    protocol::{INVENTED, code, meta},
};
use serde_json::{Value, json};

use crate::client::{Server, answer};

/// Long enough for polls that ignore it to stand out, even on a busy machine.
const WORK_INTERVAL_MS: u64 = 500;
const WORK_TIME: Duration = Duration::from_millis(WORK_INTERVAL_MS * 3 / 4);
const BRISK_INTERVAL_MS: u64 = 20;
/// A task ends at this poll whatever its course, so that no server polls for ever.
const LAST_POLL: usize = 5;
const MAX_TASKS: usize = 64;
/// It does not survive being decoded, trimmed or read as a number.
const CURSOR: &str = " 01+a/%2F=é ";

/// How the tasks of one call go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Course {
    /// Until it is left alone for most of its poll interval.
    Works,
    /// Until its result is asked for.
    NeedsInput,
    /// Until it is cancelled.
    NeverEnds,
}

struct Task {
    id: String,
    /// The sampling or elicitation request.
    ask: Value,
    course: Course,
    /// When it was created, or last polled while it ran.
    last_seen: Duration,
    created_at: String,
    polls: usize,
    is_fetched: bool,
    is_cancelled: bool,
    /// The server was shown its end.
    is_delivered: bool,
}

impl Task {
    fn status(&self, now: Duration) -> &'static str {
        match self.course {
            _ if self.is_cancelled => "cancelled",
            Course::NeverEnds => "working",
            _ if self.polls >= LAST_POLL => "completed",
            Course::Works if now < self.last_seen + WORK_TIME => "working",
            Course::NeedsInput if !self.is_fetched => ["working", "input_required"][self.polls.min(1)],
            _ => "completed",
        }
    }

    fn has_ended(&self, now: Duration) -> bool {
        matches!(self.status(now), "completed" | "cancelled")
    }

    fn describe(&self, now: Duration) -> Value {
        json!({
            "taskId": self.id,
            "status": self.status(now),
            "createdAt": self.created_at,
            "lastUpdatedAt": timestamp(),
            "ttl": null,
            "pollInterval": if self.course == Course::Works { WORK_INTERVAL_MS } else { BRISK_INTERVAL_MS },
        })
    }
}

fn timestamp() -> String {
    humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string()
}

/// A result, or else an error.
type Reply = Result<Value, Value>;

fn invalid(message: &str) -> Value {
    json!({"code": code::INVALID_PARAMS, "message": message})
}

#[derive(Default)]
pub struct OurTasks(Vec<Task>);

impl OurTasks {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// `None` for a `tasks/result` that has to wait. New tasks take `course`.
    pub fn reply(&mut self, ask: &Value, course: Course, server: &Server) -> Option<Reply> {
        let (now, params) = (server.hub.now(), &ask["params"]);
        Some(match ask["method"].as_str().unwrap_or_default() {
            "sampling/createMessage" | "elicitation/create" if params["task"].is_object() => {
                self.create(ask, course, now)
            }
            "tasks/list" => self.page(&params["cursor"], now),
            method @ ("tasks/get" | "tasks/result" | "tasks/cancel") => {
                match self.0.iter_mut().find(|task| params["taskId"] == task.id) {
                    Some(task) => operate(task, method, server)?,
                    None => Err(invalid("There is no such task.")),
                }
            }
            _ => answer(ask, Answer::Accept, server),
        })
    }

    /// The tasks whose end the server has neither seen nor is waiting for.
    pub fn neglected(&self, now: Duration) -> Vec<Value> {
        let neglected = self.0.iter().filter(|task| !(task.is_delivered || task.is_fetched));
        neglected.map(|task| task.describe(now)).collect()
    }

    pub fn cancel_all(&mut self) {
        self.0.iter_mut().for_each(|task| task.is_cancelled |= task.course == Course::NeverEnds);
    }

    fn create(&mut self, ask: &Value, course: Course, now: Duration) -> Reply {
        if self.0.len() == MAX_TASKS {
            return Err(json!({"code": code::INTERNAL_ERROR, "message": "There are too many tasks."}));
        }
        let task = self.0.push_mut(Task {
            id: format!("{INVENTED}-{}", uuid::Uuid::new_v4()),
            ask: ask.clone(),
            course,
            last_seen: now,
            created_at: timestamp(),
            polls: 0,
            is_fetched: false,
            is_cancelled: false,
            is_delivered: false,
        });
        Ok(json!({"task": task.describe(now)}))
    }

    /// There are always two pages, so that the server has a cursor to pass back.
    fn page(&self, cursor: &Value, now: Duration) -> Reply {
        let tasks = self.0.iter().map(|task| task.describe(now));
        match cursor {
            Value::Null => Ok(json!({"tasks": Vec::from_iter(tasks.take(1)), "nextCursor": CURSOR})),
            _ if cursor == CURSOR => Ok(json!({"tasks": Vec::from_iter(tasks.skip(1))})),
            _ => Err(invalid("That cursor is not ours.")),
        }
    }
}

fn operate(task: &mut Task, method: &str, server: &Server) -> Option<Reply> {
    let now = server.hub.now();
    match method {
        "tasks/get" if task.has_ended(now) => {}
        "tasks/get" => (task.polls, task.last_seen) = (task.polls + 1, now),
        "tasks/result" => task.is_fetched = true,
        _ if task.has_ended(now) => {
            task.is_delivered = true;
            return Some(Err(invalid("The task has ended.")));
        }
        _ => task.is_cancelled = true,
    }
    task.is_delivered |= task.has_ended(now);
    if method != "tasks/result" {
        return Some(Ok(task.describe(now)));
    }
    if task.is_cancelled {
        return Some(Err(invalid("The task was cancelled.")));
    }
    task.has_ended(now).then(|| {
        let mut result = answer(&task.ask, Answer::Accept, server)?;
        result["_meta"] = json!({meta::RELATED_TASK: {"taskId": task.id}});
        Ok(result)
    })
}
