//! The handshake and what it binds the server to; and statelessness, where there is none.

use std::time::Duration;

use mcp_assay_schema::shapes::{self, Sender};

use super::{
    meta::{is_refused_when_first, lacks_required_field},
    prelude::*,
};
use crate::protocol::capability_of;

/// No deadline is given for a ping, so only a wait this long behind a call is worth a warning.
const SLOW_PING: Duration = Duration::from_secs(1);
const DELAYED_PING: Duration = Duration::from_millis(250);

pub const RULES: &[Rule] = &[
    Rule::must("lifecycle/initialize-answered", until(V2025_11_25), "basic/lifecycle#initialization")
        .says("The server answers a valid initialize with its capabilities and identity.")
        .how(
            "Send initialize with empty capabilities; a modern-only server refusing it is outside these \
             revisions.",
        )
        .on(Run(|scene| {
            let offers =
                scene.ledger.handshakes.iter().filter(|it| !it.repeated && it.offered == scene.revision.as_str());
            let accepted = scene.ledger.handshakes.iter().filter(|it| it.answered.is_some()).map(|_| held());
            all(offers
                .filter_map(|it| scene.ledger.exchange(it.send))
                .map(|it| served(it).citing(it.id))
                .chain(accepted))
        })),
    Rule::must("lifecycle/initialize-first", until(V2025_11_25), "basic/lifecycle#initialization")
        .says("The server starts no protocol exchange before the client's initialize.")
        .how(
            "Stay silent briefly after connecting; tolerate pings and logs, and note that nothing obliges the \
             server to refuse early client requests.",
        )
        .on(Message(|message, scene| {
            if scene.owner(message).is_some_and(|it| it.method() == "initialize") && message.kind == Kind::Response {
                return held();
            }
            given(scene.connection.initialize_answered.is_none() && message.kind != Kind::Response)?;
            given(shapes::method(scene.revision, Sender::Server, message.method()).is_some())?;
            given(!["ping", "notifications/message"].contains(&message.method()))?;
            // Once initialize is on its way, the server may have read it. A request is then another rule's.
            let may_have_read_it = scene.connection.initialize_sent.is_some();
            given(!may_have_read_it || message.kind == Kind::Notification)?;
            broken("nothing before the handshake", message.method()).at("/method").at_most_if(may_have_read_it, Warn)
        })),
    Rule::should("lifecycle/no-requests-before-initialized", until(V2025_11_25), "basic/lifecycle#initialization")
        .says("Until notifications/initialized arrives, the server sends no requests except ping.")
        .how(
            "Declare roots and sampling and delay the notification; log messages and other notifications are \
             legal.",
        )
        .on(Message(|message, scene| {
            let connection = scene.connection;
            given(message.kind == Kind::Request && message.method() != "ping")?;
            given(connection.initialize_sent.is_some() && connection.initialized_sent.is_none())?;
            broken("no request until notifications/initialized", message.method()).at("/method")
        }))
        .on(Closing(|scene| scene.connection.initialized_sent.and(held()))),
    Rule::must("lifecycle/version-respected", between(V2025_06_18, V2025_11_25), "basic/lifecycle#operation")
        .says("After the handshake the server keeps to the negotiated revision.")
        .how(
            "Flag methods and content types that the revision lacks; extra fields from newer revisions are legal, \
             and a schema failure is reported only once.",
        )
        .on(Message(method_is_of_revision))
        .on(Part(content_is_of_revision)),
    Rule::should("lifecycle/version-respected-early", until(V2025_03_26), "basic/lifecycle#operation")
        .says(
            "After the handshake the server keeps to the negotiated revision (a recommendation in the first two \
             revisions).",
        )
        .how("Flag elicitation, resource_link or, in 2024-11-05, audio; extra fields are legal.")
        .on(Message(method_is_of_revision))
        .on(Part(content_is_of_revision)),
    Rule::must(
        "lifecycle/server-capabilities-respected",
        between(V2025_06_18, V2025_11_25),
        "basic/lifecycle#operation",
    )
    .says(
        "The server sends list_changed or resources/updated notifications only if it declared the matching \
             listChanged or subscribe flag.",
    )
    .how("Compare notifications with the initialize result; declaring a flag and never notifying is legal.")
    .needs(need::ANY_CHANGE)
    .on(Message(change_is_declared)),
    Rule::should("lifecycle/server-capabilities-respected-early", until(V2025_03_26), "basic/lifecycle#operation")
        .says(
            "The server sends list_changed or resources/updated notifications only under the matching declared \
             flag (a recommendation in the first two revisions).",
        )
        .how("Compare notifications with the initialize result.")
        .needs(need::ANY_CHANGE)
        .on(Message(change_is_declared)),
    Rule::should("lifecycle/negotiation-failure-handled", until(V2025_11_25), "basic/lifecycle#error-handling")
        .says("The server copes with a version mismatch or missing client capabilities during initialization.")
        .how(
            "Initialize with a nonsense version and with unknown capabilities; any result or error is legal, a \
             crash or hang is not.",
        )
        .on(Survives(|request, _| request.method() == "initialize" && request.is_only(Flaw::UnknownVersion)))
        .on(Exchange(|request, _| {
            given(request.method() == "initialize" && request.is_only(Flaw::UnknownVersion))?;
            require(request.was_decided(), "a result or an error", request.outcome()).once_confirmed()
        })),
    Rule::must("lifecycle/no-prior-request-context", since(V2026_07_28), "basic/index#statelessness")
        .says(
            "The server takes version, capabilities and client identity from each request alone and never from \
             earlier ones.",
        )
        .how(
            "Send a list request first on a fresh connection, then a request lacking required _meta after a good \
             one; server/discover is not a precondition.",
        )
        .on(Exchange(|request, scene| {
            if lacks_required_field(request, scene) && is_refused_when_first(request, scene) {
                let actual = "a result, though the same request is refused on a new connection";
                return require(request.result().is_none(), "an error", actual);
            }
            given(
                request.is_sound()
                    && List::from_method(request.method()).is_some()
                    && request.params()["cursor"].is_null(),
            )?;
            given(!scene.history().any(|it| it.method() == "server/discover" && it.result().is_some()))?;
            given(scene.controls(request).any(Exchange::succeeded))?;
            served(request).each(|breach| breach.expected = "a result, without server/discover before it".into())
        })),
    Rule::should("lifecycle/interleaved-requests", since(V2026_07_28), "basic/index#statelessness")
        .says("The server handles interleaved requests from unrelated conversations.")
        .how("Overlap requests with differing _meta; any response order, serial handling and HTTP 429 are legal.")
        .on(Exchange(|request, scene| {
            given(
                request.is_sound() && request.cancelled.is_none() && !request.is_listen() && request.inputs.is_empty(),
            )?;
            let overlaps = |it: &Exchange| it.is_sound() && !it.is_listen() && it.was_open_at(request.sent);
            let mut before = scene.history().rev().filter(|it| it.id < request.id).take(8);
            let other = before.find(|it| overlaps(it) && it.cancelled.is_none())?;
            if request.result().is_some() {
                return held();
            }
            given(scene.controls(request).any(Exchange::succeeded) && !request.runs_application())?;
            served(request).citing(other.id).once_confirmed()
        })),
    Rule::should("lifecycle/no-connection-affinity", since(V2026_07_28), "basic/index#statelessness")
        .says("Related operations do not have to arrive over the same connection or process.")
        .how(
            "Needs a cursor, requestState or task id to carry to a new connection; expiry is a legal reason to \
             refuse.",
        )
        .needs(need::PAGES)
        .on(Exchange(|request, scene| {
            given(request.is_sound())?;
            let issued_cursor =
                |it: &&Exchange| it.result().is_some_and(|it| it.get("nextCursor") == request.params().get("cursor"));
            let issuer = match scene.predecessor(request) {
                Some(issuer) => issuer,
                None => {
                    request.params().get("cursor")?;
                    given(!scene.history().rev().any(|it| issued_cursor(&it)))?;
                    scene.everywhere().find(issued_cursor)?
                }
            };
            given(issuer.connection != request.connection)?;
            given(scene.controls(request).any(|it| it.connection == issuer.connection && it.succeeded()))?;
            served(request).citing(issuer.id)
        })),
    Rule::must("ping/answered", until(V2025_11_25), "basic/utilities/ping#behavior-requirements")
        .says("The server promptly answers ping with an empty result.")
        .how(
            "Ping within the handshake, after it and during a slow call; _meta is legal, no deadline is given, \
             and a refusal before notifications/initialized gets only a warning.",
        )
        .on(Exchange(|ping, scene| {
            given(
                ping.is_sound_call("ping")
                    && scene.connection.initialize_answered.is_some()
                    && ping.cancelled.is_none(),
            )?;
            let is_unserved = !scene.catalog().served.contains("ping");
            let Some(result) = ping.result() else {
                given(ping.code().is_some() || (is_unserved && ping.fate == Some(Fate::Silent)))?;
                given(ping.reply().is_none_or(|reply| reply.pairing == Some(Pairing::ById)))?;
                let is_early = scene.connection.initialized_sent.is_none_or(|at| at > ping.sent);
                let judgement = broken("an empty result", ping.outcome()).at_most_if(is_early, Warn);
                return if ping.reply().is_some() { judgement } else { judgement.once_confirmed() };
            };
            if let Some((key, _)) = members(result).find(|(key, _)| !["_meta", "resultType"].contains(&key.as_str())) {
                return broken("an empty result", format_args!("the member {key:?}")).at("/result").at_most(Warn);
            }
            let (took, answered) = (ping.took()?, ping.settled?);
            let ended_meanwhile =
                |it: &&Exchange| it.was_open_at(ping.sent) && it.settled.is_some_and(|end| end <= answered);
            let blocker = given(took > DELAYED_PING && !ping.request.id().is_some_and(super::robustness::is_fence_id))
                .and_then(|()| scene.history().filter(|it| it.runs_application()).find(ended_meanwhile));
            let Some(blocker) = blocker else { return held() };
            broken("a prompt reply", format_args!("none until {} had finished", blocker.subject()))
                .citing(blocker.id)
                .at_most(if took > SLOW_PING { Warn } else { Advice })
                // A busy machine delays a ping too, but seldom twice.
                .once_confirmed()
        })),
];

/// Whether a content type belongs only to a later revision.
pub fn newer_content(kind: &Value, revision: Revision) -> bool {
    (kind == "audio" && revision < V2025_03_26) || (kind == "resource_link" && revision < V2025_06_18)
}

fn method_is_of_revision(message: &Message, scene: &Scene) -> Judgement {
    let is_in = |revision| shapes::method(revision, Sender::Server, message.method()).is_some();
    given(scene.connection.initialize_answered.is_some() && Revision::ALL.into_iter().any(is_in))?;
    require(is_in(scene.revision), format_args!("a method of {}", scene.revision), message.method()).at("/method")
}

fn content_is_of_revision(part: &Part, scene: &Scene) -> Judgement {
    if part.role == Role::Body && part.pointer == "/result" && part.value["resultType"] == "input_required" {
        return broken(format_args!("a result of {}", scene.revision), "an input_required result").at("/resultType");
    }
    given(matches!(part.role, Role::ToolContent | Role::PromptContent))?;
    let kind = &part.value["type"];
    require(!newer_content(kind, scene.revision), format_args!("a content type of {}", scene.revision), kind)
        .at("/type")
}

pub fn change_is_declared(message: &Message, scene: &Scene) -> Judgement {
    let capability = capability_of(message.method()).filter(|_| message.kind == Kind::Notification)?;
    require(scene.declares(capability)?, format_args!("{capability} among the capabilities"), "it was not declared")
        .at("/method")
}
