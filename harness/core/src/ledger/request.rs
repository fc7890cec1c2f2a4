//! One line or HTTP request from the client.

use std::rc::Rc;

use serde_json::Value;

use super::{Flaw, digest};
use crate::{
    event::{Outgoing, SendId},
    lookup::Lookup,
    protocol::{elements, same_scalar},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Call,
    Notification,
    /// An answer to a request from the server.
    Response,
    Batch,
    /// No JSON-RPC message.
    Invalid,
    /// An HTTP GET or DELETE.
    Bodiless,
}

#[derive(Debug)]
pub struct Request {
    pub outgoing: Outgoing,
    /// Null when the body is not JSON.
    pub json: Value,
    /// Its id, if it has one that a reply could carry.
    pub(crate) id: Option<Value>,
    pub method: String,
    pub form: Form,
    pub flaws: Vec<Flaw>,
    /// The client capabilities in force for it.
    pub client: Rc<Value>,
    /// The exchange whose `input_required` result it answers, or whose stream it resumes.
    pub continues: Option<SendId>,
}

impl std::ops::Deref for Request {
    type Target = Outgoing;

    fn deref(&self) -> &Outgoing {
        &self.outgoing
    }
}

impl Request {
    pub fn id(&self) -> Option<&Value> {
        self.id.as_ref()
    }

    /// A digest of what it asks of the server, `_meta` and retries aside.
    pub(crate) fn question(&self) -> u64 {
        let params = self.json.member("params");
        let members = ["name", "uri", "arguments", "cursor", "taskId", "ref", "argument", "level", "notifications"];
        digest((&self.method, members.map(|member| params.member(member))))
    }

    /// The ids that replies may carry: its own, or those of a batch's members.
    pub fn ids(&self) -> impl Iterator<Item = &Value> {
        self.id().into_iter().chain(elements(&self.json).iter().filter_map(|member| member.find("id")))
    }

    /// Whether it is past what common HTTP servers take by default.
    pub fn is_oversized(&self) -> bool {
        let mut headers = self.http.iter().flat_map(|head| &head.headers.0);
        self.body.len() > 100_000 || headers.any(|(_, value)| value.len() > 4000)
    }

    pub fn has_id(&self, id: &Value) -> bool {
        self.ids().any(|own| same_scalar(own, id))
    }

    /// How many replies it is owed.
    pub fn replies_due(&self) -> usize {
        let is_notification = |member: &&Value| member.member("method").is_string() && member.find("id").is_none();
        match self.form {
            Form::Call | Form::Invalid => 1,
            Form::Batch => elements(&self.json).iter().filter(|member| !is_notification(member)).count(),
            Form::Notification | Form::Response | Form::Bodiless => 0,
        }
    }

    /// Whether MCP lets a client send it.
    pub fn is_legal(&self) -> bool {
        self.flaws.iter().all(|flaw| flaw.is_legal())
    }

    pub fn hides_its_id(&self) -> bool {
        self.flaws.iter().any(|flaw| flaw.hides_the_id())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.http.as_ref()?.headers.get(name)
    }
}
