//! Messages against the types of the specification's schema.

use mcp_assay_schema::{
    Violation,
    shapes::{self, Sender},
};

use super::{lifecycle::newer_content, prelude::*};

pub const RULES: &[Rule] = &[
    Rule::must("schema/initialize-result", until(V2025_11_25), "schema#InitializeResult")
        .says(
            "The initialize result matches InitializeResult, with protocolVersion, capabilities and a serverInfo \
             that has name and version.",
        )
        .how("Validate against the revision the server answered with; unknown members and capabilities are legal.")
        .on(Exchange(|request, _| result(request, "initialize"))),
    Rule::must("schema/discover-result", since(V2026_07_28), "schema#DiscoverResult")
        .says("The server/discover result matches DiscoverResult, with supportedVersions and capabilities.")
        .how(
            "Free-form values may hold null and fractions; serverInfo lives in _meta and is \
             optional.",
        )
        .on(Exchange(|request, _| result(request, "server/discover"))),
    Rule::must("schema/empty-result", until(V2025_11_25), "schema#EmptyResult")
        .says("The results of logging/setLevel, resources/subscribe and resources/unsubscribe match EmptyResult.")
        .how("Require an object; _meta and unknown members are legal.")
        .on(Exchange(|request, _| {
            all(["logging/setLevel", "resources/subscribe", "resources/unsubscribe"]
                .map(|method| result(request, method)))
        })),
    Rule::must("schema/tools-list-result", ALL, "schema#ListToolsResult")
        .says(
            "A tools/list result matches ListToolsResult, each tool having a name and an inputSchema of type \
             \"object\".",
        )
        .how(
            "Validate every page; description is optional, and outputSchema needs an object root only until \
             2025-11-25.",
        )
        .needs(need::TOOLS)
        .on(Exchange(|request, _| result(request, "tools/list"))),
    Rule::must("schema/tools-call-result", ALL, "schema#CallToolResult")
        .says(
            "A final tools/call result matches CallToolResult, including a content array of block types known to \
             the revision.",
        )
        .how(
            "Choose the type by resultType or task use first; content may be empty, and structuredContent must be \
             an object only until 2025-11-25.",
        )
        .needs(need::CALL)
        .on(Exchange(|request, _| result(request, "tools/call"))),
    Rule::must("schema/resources-list-result", ALL, "schema#ListResourcesResult")
        .says("A resources/list result matches ListResourcesResult, each entry having uri and name.")
        .how("Validate every page; an empty list is legal, a null nextCursor is not.")
        .needs(need::RESOURCES)
        .on(Exchange(|request, _| result(request, "resources/list"))),
    Rule::must("schema/resource-templates-list-result", ALL, "schema#ListResourceTemplatesResult")
        .says(
            "A resources/templates/list result matches ListResourceTemplatesResult, each entry having uriTemplate \
             and name.",
        )
        .how("Validate every page; an empty list is legal.")
        .needs(need::RESOURCES)
        .on(Exchange(|request, _| result(request, "resources/templates/list"))),
    Rule::must("schema/resources-read-result", ALL, "schema#ReadResourceResult")
        .says("A final resources/read result matches ReadResourceResult, each item having a uri and text or blob.")
        .how("Validate it; several items, other URIs than the one asked for, empty text and no mimeType are legal.")
        .needs(need::RESOURCES)
        .on(Exchange(|request, _| result(request, "resources/read"))),
    Rule::must("schema/prompts-list-result", ALL, "schema#ListPromptsResult")
        .says("A prompts/list result matches ListPromptsResult, each prompt and argument having a name.")
        .how("Validate every page; description is optional.")
        .needs(need::PROMPTS)
        .on(Exchange(|request, _| result(request, "prompts/list"))),
    Rule::must("schema/prompts-get-result", ALL, "schema#GetPromptResult")
        .says(
            "A final prompts/get result matches GetPromptResult, each message having role user or assistant and \
             one content block.",
        )
        .how("Validate it; no messages at all is legal, a system role or a content array is not.")
        .needs(need::PROMPTS)
        .on(Exchange(|request, _| result(request, "prompts/get"))),
    Rule::must("schema/completion-result", ALL, "schema#CompleteResult")
        .says(
            "A completion/complete result matches CompleteResult, with string values (at most 100 by the \
             2026-07-28 schema).",
        )
        .how("Validate it; total and hasMore are optional and values may be empty.")
        .needs(need::COMPLETIONS)
        .on(Exchange(|request, _| result(request, "completion/complete"))),
    Rule::must("schema/tasks-list-result", only(V2025_11_25), "schema#ListTasksResult")
        .says("A tasks/list result matches ListTasksResult.")
        .how("Call it when tasks.list is declared; an empty list is legal.")
        .needs(need::TASK_LIST)
        .on(Exchange(|request, _| result(request, "tasks/list"))),
    Rule::must("schema/subscriptions-listen-result", since(V2026_07_28), "schema#SubscriptionsListenResult")
        .says(
            "The result that ends a subscription matches SubscriptionsListenResult, whose _meta holds \
             io.modelcontextprotocol/subscriptionId.",
        )
        .how("Needs a server-side teardown such as a graceful shutdown; an abrupt close has no result.")
        .needs(need::LISTEN)
        .on(Exchange(|request, _| result(request, "subscriptions/listen"))),
    Rule::must("schema/input-required-result", since(V2026_07_28), "schema#InputRequiredResult")
        .says(
            "An input_required result matches InputRequiredResult, with a string requestState and only \
             elicitation, sampling or roots requests in inputRequests.",
        )
        .how("Needs a tool that asks for input; the embedded requests have no id or jsonrpc member.")
        .needs(need::ASKS)
        .on(Exchange(|request, scene| {
            let found = shapes::validate(scene.revision, "InputRequiredResult", request.input_required()?)?;
            // Each kind of embedded request has a rule of its own.
            let is_within_a_request = |it: &Violation| {
                let mut steps = it.pointer.split('/').skip(1);
                steps.next() == Some("inputRequests") && steps.nth(1).or(it.missing.as_deref()) == Some("params")
            };
            conforms(found.iter().filter(|it| !is_within_a_request(it)), "/result")
        })),
    Rule::must("schema/unsupported-version-error", since(V2026_07_28), "schema#UnsupportedProtocolVersionError")
        .says(
            "A -32022 error has data.supported as a string array and data.requested as the version that was asked \
             for.",
        )
        .how("Request an invented version; supported may include legacy revisions.")
        .on(Exchange(|request, scene| {
            let shape = error(request, scene, code::UNSUPPORTED_VERSION, "UnsupportedProtocolVersionError")?;
            let (asked, named) = (request.meta(meta::VERSION), &request.error()?["data"]["requested"]);
            let is_compared = request.is_only(Flaw::UnknownVersion) && named.is_string();
            let echo = asked.filter(|_| is_compared).and_then(|asked| require(named == asked, asked, named));
            all([Some(shape), echo.at("/error/data/requested")])
        })),
    Rule::must("schema/missing-capability-error", since(V2026_07_28), "schema#MissingRequiredClientCapabilityError")
        .says("A -32021 error has data.requiredCapabilities as a ClientCapabilities object naming what is missing.")
        .how("Needs a tool that depends on a client capability; an array of names is wrong.")
        .needs(need::ASKS)
        .on(Exchange(|request, scene| {
            error(request, scene, code::MISSING_CAPABILITY, "MissingRequiredClientCapabilityError")
        })),
    Rule::must("schema/url-elicitation-required-error", only(V2025_11_25), "schema#URLElicitationRequiredError")
        .says(
            "A -32042 error lists in data.elicitations the needed elicitations, all in URL mode and each with an \
             elicitationId.",
        )
        .how("Needs a tool blocked on a URL elicitation; validate against URLElicitationRequiredError.")
        .needs(need::ASKS)
        .on(Exchange(|request, scene| {
            error(request, scene, code::URL_ELICITATION_REQUIRED, "URLElicitationRequiredError")
        })),
    Rule::must(
        "schema/subscriptions-acknowledged-notification",
        since(V2026_07_28),
        "schema#SubscriptionsAcknowledgedNotification",
    )
    .says(
        "The listen acknowledgment matches SubscriptionsAcknowledgedNotification, with a notifications filter \
             object.",
    )
    .how("Open a listen and validate the first message; an empty filter is legal.")
    .needs(need::LISTEN)
    .on(Message(|message, scene| notification(message, scene, "subscriptions/acknowledged"))),
    Rule::must("schema/progress-notification", ALL, "schema#ProgressNotification")
        .says("notifications/progress matches ProgressNotification, with a progressToken and a numeric progress.")
        .how("Needs a tool that reports progress; fractions and a missing total are legal.")
        .needs(need::SLOW)
        .on(Message(|message, scene| notification(message, scene, "progress"))),
    Rule::must("schema/log-notification", ALL, "schema#LoggingMessageNotification")
        .says(
            "notifications/message matches LoggingMessageNotification, with one of the eight syslog levels and a \
             data member.",
        )
        .how("Needs a tool that logs; data may be any JSON value, and \"warn\" is not a level.")
        .needs(need::LOGS)
        .on(Message(|message, scene| notification(message, scene, "message"))),
    Rule::must("schema/cancelled-notification", ALL, "schema#CancelledNotification")
        .says("notifications/cancelled from the server matches CancelledNotification.")
        .how("Needs a server request that times out or, in 2026-07-28, a listen teardown; reason is optional.")
        .needs(need::ASKS)
        .on(Message(|message, scene| notification(message, scene, "cancelled"))),
    Rule::must("schema/tools-list-changed-notification", ALL, "schema#ToolListChangedNotification")
        .says("notifications/tools/list_changed matches ToolListChangedNotification.")
        .how("Needs an action that changes the tool list; params may be absent before 2026-07-28.")
        .needs(need::TOOLS_CHANGE)
        .on(Message(|message, scene| notification(message, scene, "tools/list_changed"))),
    Rule::must("schema/prompts-list-changed-notification", ALL, "schema#PromptListChangedNotification")
        .says("notifications/prompts/list_changed matches PromptListChangedNotification.")
        .how("Needs an action that changes the prompt list; params may be absent before 2026-07-28.")
        .needs(need::PROMPTS_CHANGE)
        .on(Message(|message, scene| notification(message, scene, "prompts/list_changed"))),
    Rule::must("schema/resources-list-changed-notification", ALL, "schema#ResourceListChangedNotification")
        .says("notifications/resources/list_changed matches ResourceListChangedNotification.")
        .how("Needs an action that changes the resource list; params may be absent before 2026-07-28.")
        .needs(need::RESOURCES_CHANGE)
        .on(Message(|message, scene| notification(message, scene, "resources/list_changed"))),
    Rule::must("schema/resource-updated-notification", ALL, "schema#ResourceUpdatedNotification")
        .says("notifications/resources/updated matches ResourceUpdatedNotification, with a uri.")
        .how("Needs a subscribed resource that changes; the uri may name a sub-resource.")
        .needs(need::RESOURCE_UPDATE)
        .on(Message(|message, scene| notification(message, scene, "resources/updated"))),
    Rule::must("schema/elicitation-complete-notification", only(V2025_11_25), "schema#ElicitationCompleteNotification")
        .says("notifications/elicitation/complete matches ElicitationCompleteNotification, with an elicitationId.")
        .how("Needs a URL elicitation that finishes; sending it at all is optional.")
        .needs(need::ASKS)
        .on(Message(|message, scene| notification(message, scene, "elicitation/complete"))),
    Rule::must("schema/ping-request", until(V2025_11_25), "schema#PingRequest")
        .says("A ping from the server matches PingRequest.")
        .how("Needs a server that pings; params may be absent or hold only _meta.")
        .on(Part(|part, scene| ask(part, scene, "ping"))),
    Rule::must("schema/sampling-request", ALL, "schema#CreateMessageRequest")
        .says(
            "A sampling request matches CreateMessageRequest, with maxTokens and messages that each have role and \
             content.",
        )
        .how(
            "Needs a tool that samples; content arrays and tool blocks are legal from 2025-11-25, and in \
             2026-07-28 it sits in inputRequests.",
        )
        .needs(need::ASKS)
        .on(Part(|part, scene| ask(part, scene, "sampling/createMessage"))),
    Rule::must("schema/elicitation-request", since(V2025_06_18), "schema#ElicitRequest")
        .says(
            "An elicitation request matches ElicitRequest: a message plus either a flat requestedSchema of \
             primitive or enum fields or, from 2025-11-25, mode \"url\" and a url.",
        )
        .how(
            "Needs a tool that elicits; mode may be absent for forms, multi-select arrays are legal from \
             2025-11-25, and only that revision requires elicitationId for URLs.",
        )
        .needs(need::ASKS)
        .on(Part(|part, scene| ask(part, scene, "elicitation/create"))),
    Rule::must("schema/roots-list-request", ALL, "schema#ListRootsRequest")
        .says("A roots request matches ListRootsRequest.")
        .how("Needs a server or tool that asks for roots; params may be absent.")
        .needs(need::ASKS)
        .on(Part(|part, scene| ask(part, scene, "roots/list"))),
];

fn result(request: &Exchange, method: &str) -> Judgement {
    given(request.method() == method && (request.request.is_legal() || request.is_only(Flaw::MovedState)))?;
    // A server of both eras may answer an unknown version in the shape of the other.
    given(!(request.revision.is_stateless() && request.is_only(Flaw::UnknownVersion)))?;
    let result = request.final_result()?;
    let shape = shapes::method(request.revision, Sender::Client, method)?.result?;
    let found = shapes::validate(request.revision, shape, result)?;
    let judge = |violation: &Violation| {
        let value = result.pointer(&violation.pointer).unwrap_or(&Value::Null);
        given(!(violation.pointer.ends_with("/type") && newer_content(value, request.revision)))?;
        let is_boolean_schema = value.is_boolean() && violation.pointer.contains("Schema/properties/");
        let judgement = violated(violation, "/result").at_most_if(is_boolean_schema, Warn);
        match List::from_method(method).and_then(|list| item_subject(list, result, &violation.pointer)) {
            Some(subject) => judgement.about(subject),
            None => judgement,
        }
    };
    all(found.iter().filter(|it| !has_own_rule(it)).map(judge).chain([held()]))
}

fn item_subject(list: List, result: &Value, pointer: &str) -> Option<String> {
    let index: usize = pointer.split('/').nth(2)?.parse().ok()?;
    list.subject(&result[list.member()][index])
}

/// Members that every result or notification has are judged once, not again for each type.
fn has_own_rule(violation: &Violation) -> bool {
    let path = format!("{}/{}", violation.pointer, violation.missing.as_deref().unwrap_or_default());
    ["/resultType/", "/ttlMs/", "/cacheScope/"].iter().any(|member| format!("{path}/").starts_with(member))
        || (path.starts_with("/params/_meta/") && path.contains("subscriptionId"))
}

fn conforms<'a>(found: impl Iterator<Item = &'a Violation>, base: &str) -> Judgement {
    all(found.filter(|it| !has_own_rule(it)).map(|it| violated(it, base)).chain([held()]))
}

fn error(request: &Exchange, scene: &Scene, code: i64, shape: &str) -> Judgement {
    given(request.code()? == code)?;
    let found = shapes::validate(scene.revision, shape, &request.reply()?.json)?;
    conforms(
        found.iter().filter(|it| {
            it.pointer.starts_with("/error")
                && it.pointer != "/error/message"
                && it.missing.as_deref() != Some("message")
        }),
        "",
    )
}

fn notification(message: &Message, scene: &Scene, name: &str) -> Judgement {
    given(message.method().strip_prefix("notifications/")? == name)?;
    params(&message.json, scene, message.method())
}

fn ask(part: &Part, scene: &Scene, method: &str) -> Judgement {
    part.as_ask(method)?;
    // Params that are not an object break the envelope, which an embedded request does not have.
    params(part.value, scene, method).or_else(|| {
        given(scene.revision.is_stateless()).and(broken("an object", "params of another type").at("/params"))
    })
}

fn params(message: &Value, scene: &Scene, method: &str) -> Judgement {
    given(message.get("params").is_none_or(Value::is_object))?;
    let shape = shapes::method(scene.revision, Sender::Server, method)?.shape;
    conforms(shapes::validate_params(scene.revision, shape, message)?.iter(), "")
}
