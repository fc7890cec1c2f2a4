//! The rules, by area. Each is declared once, beside its logic, and is a pure function of traffic.

mod advice;
mod auth;
mod caching;
mod cancellation;
mod changes;
mod codes;
mod completion;
mod content;
mod elicitation;
mod envelopes;
mod framing;
mod headers;
mod hosts;
mod http;
mod input;
mod internal_errors;
mod interop;
mod judgement;
mod lifecycle;
mod lists;
mod logging;
mod malformed;
mod meta;
mod mrtr;
pub(crate) mod need;
mod poison_characters;
mod poison_orders;
mod poisoning;
mod progress;
mod prompts;
mod resources;
pub mod robustness;
mod rule;
mod sampling;
mod scene;
mod sessions;
mod shapes;
mod streams;
mod subscriptions;
mod tasks;
mod texts;
mod tool_calls;
mod tool_definitions;
mod tool_design;
mod unruled;
mod versions;

pub(crate) use judgement::{Breach, Judgement};
pub(crate) use rule::{Check, Hook, Premise};
pub use rule::{Level, Revisions, Rule};
pub(crate) use scene::{Arrival, Part, Role, Scene};
pub use streams::LINGER;
pub use unruled::{Unruled, unruled};

const AREAS: &[&[Rule]] = &[
    robustness::RULES,
    internal_errors::RULES,
    framing::RULES,
    envelopes::RULES,
    malformed::RULES,
    codes::RULES,
    shapes::RULES,
    meta::RULES,
    lifecycle::RULES,
    versions::RULES,
    http::RULES,
    streams::RULES,
    sessions::RULES,
    headers::RULES,
    lists::RULES,
    caching::RULES,
    tool_definitions::RULES,
    tool_calls::RULES,
    content::RULES,
    resources::RULES,
    prompts::RULES,
    completion::RULES,
    logging::RULES,
    progress::RULES,
    cancellation::RULES,
    subscriptions::RULES,
    changes::RULES,
    input::RULES,
    mrtr::RULES,
    sampling::RULES,
    elicitation::RULES,
    tasks::calls::RULES,
    tasks::operations::RULES,
    tasks::messages::RULES,
    tasks::requestor::RULES,
    tasks::extension::RULES,
    tasks::extension_polling::RULES,
    auth::discovery::RULES,
    auth::own_issuer::RULES,
    auth::tokens::RULES,
    auth::users::RULES,
    interop::RULES,
    advice::RULES,
    poisoning::RULES,
    tool_design::RULES,
    hosts::RULES,
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    AREAS.iter().copied().flatten()
}

/// What every file of rules needs.
mod prelude {
    pub use mcp_assay_reports::Outcome::{Advice, Warn};
    pub use mcp_assay_spec::Revision::{self, *};
    pub use serde_json::Value;

    pub(crate) use super::{
        Check::*,
        judgement::*,
        need,
        rule::{ALL, Premise, Rule, between, only, since, until},
        scene::{Part, Role, Scene},
    };
    pub(crate) use crate::lookup::Lookup;
    pub use crate::{
        event::{StreamEnd, Transport::*},
        ledger::{Exchange, Fate, Flaw, Form, Kind, Message, Pairing},
        protocol::{INVENTED, List, code, declares, elements, header, members, meta, same_scalar},
    };

    /// How long a message that was already on its way may take to arrive.
    pub const IN_FLIGHT: std::time::Duration = std::time::Duration::from_millis(100);
    pub const PROGRESS: &str = "notifications/progress";
}
