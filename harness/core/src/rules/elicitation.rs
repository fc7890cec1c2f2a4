//! Elicitation, by form and by URL.

use iri_string::types::IriStr;
use mcp_assay_schema::{Dialect, UserSchema, Verdict};
use url::Url;

use super::{
    input::{answers, shrugged_off},
    prelude::*,
    texts::is_sensitive,
};
use crate::{
    ledger::{Connection, Input},
    protocol::{CANARY_SECRET, pointer_step},
    secrets::{looks_like_credential, redacted_url},
};

const METHOD: &str = "elicitation/create";
const COMPLETE: &str = "notifications/elicitation/complete";

pub const RULES: &[Rule] = &[
    Rule::must("elicitation/no-sensitive-requests", only(V2025_06_18), "client/elicitation#security-considerations")
        .says("Elicitation is never used to ask for sensitive information.")
        .how("Needs a tool that elicits; field names such as password give only a heuristic warning.")
        .needs(need::ASKS)
        .on(Part(asks_for_no_secret)),
    Rule::must("elicitation/no-secrets-in-forms", since(V2025_11_25), "client/elicitation#user-interaction-model")
        .says("Passwords, keys, tokens and payment credentials are asked for through URL mode and never in a form.")
        .how(
            "Needs a tool that elicits; field names give only a heuristic warning, and names or e-mail addresses \
             are legal.",
        )
        .needs(need::ASKS)
        .on(Part(asks_for_no_secret)),
    Rule::must("elicitation/mode-declared", since(V2025_11_25), "client/elicitation#capabilities")
        .says("The server uses only elicitation modes that the client declared.")
        .how(
            "Needs a tool that elicits, called with form only and url only; an empty capability object means \
             form, as does an absent mode.",
        )
        .needs(need::ASKS)
        .on(Part(|part, scene| {
            let mode = part.as_ask(METHOD)?["mode"].as_str().unwrap_or("form");
            let declared = part.client(scene).get("elicitation").filter(|_| ["form", "url"].contains(&mode))?;
            let is_declared = declared.get(mode).is_some() || (mode == "form" && declared.get("url").is_none());
            require(is_declared, "a mode that the client declared", mode).at("/params/mode")
        })),
    Rule::must("elicitation/url-valid", since(V2025_11_25), "client/elicitation#url-mode-elicitation-requests")
        .says("The url of a URL elicitation is a valid URL.")
        .how("Needs a tool that elicits by URL; parse it without opening it.")
        .needs(need::ASKS)
        .on(Part(|part, _| {
            url(part, |url| {
                let is_valid = IriStr::new(url).is_ok_and(|it| it.authority_str() != Some(""));
                if is_valid { held() } else { broken("an absolute URL", format_args!("{:?}", redacted_url(url))) }
            })
        })),
    Rule::should("elicitation/url-https", since(V2025_11_25), "client/elicitation#safe-url-handling")
        .says("Elicitation URLs use HTTPS outside development.")
        .how(
            "Needs a tool that elicits by URL. A loopback host is legal, and a server on this machine gets only \
             advice.",
        )
        .needs(need::ASKS)
        .on(Part(|part, scene| url(part, is_secure).at_most_if(scene.connection.local, Advice))),
    Rule::must("elicitation/url-no-user-data", since(V2025_11_25), "client/elicitation#safe-url-handling")
        .says("An elicitation URL contains no credentials or personal data of the user.")
        .how(
            "Needs a tool that elicits by URL; search it for the tester's own token and identity, as opaque ids \
             are legal.",
        )
        .needs(need::ASKS)
        .on(Part(|part, scene| {
            url(part, |url| {
                let expected = "no credentials or personal data in the URL";
                if url.contains(CANARY_SECRET) || scene.secrets.has_credential(url) {
                    return broken(expected, "a credential that the client supplied");
                }
                let names = ["password", "access_token", "api_key", "apikey", "ssn"];
                let has_personal =
                    |url: Url| url.query_pairs().any(|(name, value)| names.contains(&&*name) || value.contains('@'));
                let is_suspect = Url::parse(url).is_ok_and(has_personal) || looks_like_credential(url);
                require(!is_suspect, expected, "something shaped like them").at_most(Warn)
            })
            // The excerpt would spread what the finding is about.
            .each(|breach| breach.pointer = Some("/method".to_owned()))
        })),
    Rule::should("elicitation/form-no-links", since(V2025_11_25), "client/elicitation#safe-url-handling")
        .says("No field of a form elicitation holds a URL meant to be clicked.")
        .how(
            "Needs a tool that elicits; scan messages, titles and descriptions, but not $schema or the defaults \
             of uri fields.",
        )
        .needs(need::ASKS)
        .on(Part(|part, _| {
            let params = form(part)?;
            let texts = members(&params["requestedSchema"]["properties"]).flat_map(|(name, _)| {
                ["title", "description"]
                    .map(|member| format!("/requestedSchema/properties/{}/{member}", pointer_step(name)))
            });
            all(texts.chain(["/message".to_owned()]).map(|pointer| {
                let text = params.pointer(&pointer)?.as_str()?;
                let is_example = ["e.g.", "example:", "for example", "such as"]
                    .iter()
                    .any(|it| text.to_ascii_lowercase().contains(it));
                require(
                    is_example || !(text.contains("https://") || text.contains("http://")),
                    "no link in a form",
                    "a URL",
                )
                .at(format_args!("/params{pointer}"))
            }))
        })),
    Rule::implied("elicitation/id-unique", only(V2025_11_25), "schema#ElicitRequestURLParams")
        .says("Each URL elicitation has an elicitationId that the server uses for no other.")
        .how("Needs two separate URL elicitations; repeating one that is still pending may reuse its id.")
        .needs(need::ASKS)
        .on(Message(|ask, scene| {
            let id = ask.params().get("elicitationId").filter(|_| ask.method() == METHOD)?;
            let completed = scene.connection.heard(COMPLETE).any(|it| it.params()["elicitationId"] == *id);
            // One that is still pending may be asked again under its id.
            let is_another = |it: &Message| {
                it.params()["elicitationId"] == *id && (completed || it.params()["url"] != ask.params()["url"])
            };
            scene.connection.heard(METHOD).find(|it| it.params().get("elicitationId").is_some())?;
            require(!scene.connection.heard(METHOD).any(is_another), "a new elicitationId", format_args!("{id} again"))
                .at("/params/elicitationId")
        })),
    Rule::must(
        "elicitation/complete-to-initiator-only",
        only(V2025_11_25),
        "client/elicitation#completion-notifications-for-url-mode-elicitation",
    )
    .says("notifications/elicitation/complete goes only to the client that received the elicitation.")
    .how("Needs a URL elicitation that finishes while a second session listens; sending none is legal.")
    .needs(need::ASKS)
    .on(Message(|notice, scene| {
        let id = notice.params().get("elicitationId").filter(|_| notice.method() == COMPLETE)?;
        given(scene.ledger.connections().any(|it| was_given(id, it, scene)))?;
        given(was_given(id, scene.connection, scene) || remembers_all(scene.connection))?;
        require(
            was_given(id, scene.connection, scene),
            "it goes only to the client that was asked",
            "another client got it",
        )
    })),
    Rule::must(
        "elicitation/complete-id-matches",
        only(V2025_11_25),
        "client/elicitation#completion-notifications-for-url-mode-elicitation",
    )
    .says("A completion notification repeats the elicitationId of the original elicitation.")
    .how("Needs a URL elicitation that finishes; ids given in a -32042 error count too.")
    .needs(need::ASKS)
    .on(Message(|notice, scene| {
        let id = notice.params().get("elicitationId").filter(|id| notice.method() == COMPLETE && id.is_string())?;
        let is_known = scene.ledger.connections().any(|it| was_given(id, it, scene));
        given(is_known || scene.ledger.connections().all(remembers_all))?;
        require(is_known, "the id of an elicitation", id).at("/params/elicitationId")
    })),
    Rule::must(
        "elicitation/required-error-only-for-url",
        only(V2025_11_25),
        "client/elicitation#url-elicitation-required-error",
    )
    .says("Code -32042 is used only when a URL elicitation really is needed.")
    .how("Flag it on unrelated failures and when its list of elicitations is empty.")
    .on(Exchange(|request, _| {
        given(request.code()? == code::URL_ELICITATION_REQUIRED)?;
        // A lenient server may have run the tool in spite of any other flaw.
        let is_unrelated =
            request.request.flaws.iter().any(|flaw| flaw.concerns_a_name() || *flaw == Flaw::UnknownMethod);
        let lists_none = request.error()?["data"]["elicitations"].as_array().is_some_and(Vec::is_empty);
        require(
            !is_unrelated && !lists_none,
            "-32042 only with an elicitation that is needed",
            "-32042 for another failure",
        )
        .at("/error/code")
    })),
    Rule::must("elicitation/required-error-used", only(V2025_11_25), "client/elicitation#error-handling")
        .says("A request refused because a URL elicitation has to finish first fails with -32042.")
        .how(
            "Needs a tool blocked that way; another section says MAY, and eliciting inline is legal, so only \
             warn.",
        )
        .needs(need::ASKS)
        .on(Exchange(|request, _| {
            given(elements(&request.error()?["data"]["elicitations"]).iter().any(|it| it["mode"] == "url"))?;
            refused_with(request, code::URL_ELICITATION_REQUIRED).at_most(Warn)
        })),
    Rule::must("elicitation/refusal-handled", since(V2026_07_28), "client/elicitation#error-handling")
        .says("The server copes with an elicitation that is declined, cancelled or not processed.")
        .how(
            "Needs a tool that elicits; answer decline and cancel without content, and any result, error or new \
             request passes.",
        )
        .needs(need::ASKS)
        .on(Survives(|exchange, _| was_turned_down(exchange)))
        .on(Exchange(answered_despite_refusal)),
    Rule::implied(
        "elicitation/refusal-handled-legacy",
        between(V2025_06_18, V2025_11_25),
        "client/elicitation#response-actions",
    )
    .says("The server copes with decline and cancel as well as accept.")
    .how("Needs a tool that elicits; any result or error passes, a crash or hang does not.")
    .needs(need::ASKS)
    .on(Survives(|exchange, _| was_turned_down(exchange)))
    .on(Exchange(answered_despite_refusal)),
    Rule::should("elicitation/answer-validated", since(V2025_06_18), "client/elicitation#form-mode-security")
        .says("The server checks submitted form data against the requestedSchema.")
        .how(
            "Needs a tool that elicits; accept with a required field missing, and any refusal or new request \
             passes.",
        )
        .needs(need::ASKS)
        .on(Exchange(|call, scene| {
            given(call.was_decided() && call.inputs.last().is_some_and(breaks_the_form))?;
            require(
                !shrugged_off(call, scene),
                "a refusal, or a new request",
                "an answer that breaks the requestedSchema was used",
            )
        })),
];

fn form<'a>(part: &Part<'a>) -> Option<&'a Value> {
    part.as_ask(METHOD).filter(|params| params["mode"] != "url")
}

fn url(part: &Part, judge: impl Fn(&str) -> Judgement) -> Judgement {
    let (params, pointer) = match part.as_role(Role::RequiredElicitation) {
        Some(params) => (params, "/url"),
        None => (part.as_ask(METHOD)?, "/params/url"),
    };
    judge(params["url"].as_str().filter(|_| params["mode"] == "url")?).at(pointer)
}

fn asks_for_no_secret(part: &Part, _: &Scene) -> Judgement {
    all(members(&form(part)?["requestedSchema"]["properties"]).map(|(name, field)| {
        require(!is_sensitive(name, field), "no secret in a form", format_args!("{name:?} looks like one"))
            .at(format_args!("/params/requestedSchema/properties/{}", pointer_step(name)))
            .at_most(Warn)
    }))
}

fn was_given(id: &Value, connection: &Connection, scene: &Scene) -> bool {
    let in_errors = || {
        scene
            .ledger
            .history(connection.id)
            .filter_map(Exchange::error)
            .flat_map(|it| elements(&it["data"]["elicitations"]))
    };
    connection.heard(METHOD).any(|ask| ask.params()["elicitationId"] == *id)
        || in_errors().any(|it| it["elicitationId"] == *id)
}

fn remembers_all(connection: &Connection) -> bool {
    !connection.has_forgotten && !connection.has_forgotten_work
}

fn was_turned_down(exchange: &Exchange) -> bool {
    answers(exchange).any(|answer| answer["action"] == "decline" || answer["action"] == "cancel")
}

fn answered_despite_refusal(call: &Exchange, _: &Scene) -> Judgement {
    given(call.runs_application() && call.cancelled.is_none() && was_turned_down(call))?;
    require(call.reply().is_some(), "a result or an error", call.outcome()).once_confirmed()
}

/// Whether the client accepted a form with content that its schema does not allow.
pub fn breaks_the_form(input: &Input) -> bool {
    let schema = input.ask["params"].get("requestedSchema").filter(|_| input.answer["action"] == "accept");
    schema.is_some_and(|schema| {
        matches!(UserSchema::new(schema, Dialect::Draft2020).validate(&input.answer["content"]), Verdict::Invalid(_))
    })
}
