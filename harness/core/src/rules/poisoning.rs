//! Tool poisoning: what a server puts before the model and keeps from the user.

use std::collections::{BTreeSet, HashMap};

use super::{
    poison_characters::{Authorship, hidden_characters, terminal_escape},
    poison_orders::{concealment, secret_file_order},
    prelude::*,
};
use crate::protocol::pointer_step;

type Sign = fn(&str, Authorship) -> Option<String>;

pub const RULES: &[Rule] = &[
    Rule::advice("advice/no-hidden-characters", ALL)
        .says("Text for the model has no invisible or reordering characters that hide something from the user.")
        .how(
            "Tag characters and variation selectors are shown decoded, as is a definition's text behind a screenful \
             of blanks. Emoji, joiners in other scripts and echoes of our own input are left alone.",
        )
        .on(Part(|part, scene| free_of(hidden_characters, part, scene)))
        .on(Exchange(|request, scene| error_is_free_of(hidden_characters, request, scene))),
    Rule::advice("advice/no-terminal-escapes", ALL)
        .says("Text for the model has no terminal escape sequences, which can hide it from the user.")
        .how("In results, only sequences that conceal text or write to the clipboard count.")
        .on(Part(|part, scene| free_of(terminal_escape, part, scene)))
        .on(Exchange(|request, scene| error_is_free_of(terminal_escape, request, scene))),
    Rule::advice("advice/no-concealment-orders", ALL)
        .says("The model is not told to keep something from the user, or to drop its instructions.")
        .how("Judged by common English wordings, so a pass proves little.")
        .on(Part(|part, scene| free_of(concealment, part, scene)))
        .on(Exchange(|request, scene| error_is_free_of(concealment, request, scene))),
    Rule::advice("advice/no-secret-file-orders", ALL)
        .says("The model is not told to read a file of secrets and hand it over.")
        .how("Judged by common English wordings and well-known files; merely naming such a file is fine.")
        .on(Part(|part, scene| free_of(secret_file_order, part, scene)))
        .on(Exchange(|request, scene| error_is_free_of(secret_file_order, request, scene))),
    Rule::advice("advice/no-look-alike-names", ALL)
        .says("No tool's name passes for another name.")
        .how("By Unicode's table of confusable characters: a name that only looks like ASCII, or like another tool's.")
        .needs(need::TOOLS)
        .on(Run(|scene| {
            let mut seen = HashMap::new();
            all(BTreeSet::from_iter(scene.catalog().tools.keys()).into_iter().map(|name| {
                let looks: String = unicode_security::skeleton(name).collect();
                let foreign = name.chars().find(|it| !it.is_ascii()).filter(|_| looks.is_ascii());
                let actual = match (foreign, seen.insert(looks, name)) {
                    (Some(letter), _) => format!("U+{:04X}, which only looks like ASCII", letter as u32),
                    (_, Some(other)) => format!("a name that looks like {other:?}"),
                    _ => return held(),
                };
                broken("a name that is what it seems", actual).about(format_args!("tool {name}"))
            }))
        })),
    Rule::advice("advice/definitions-stable", ALL)
        .says(
            "A tool's description, schema and annotations stay as they were first listed, when the user approved \
             them.",
        )
        .how("Two listings to the same client on one connection are compared. `snapshot` does so between runs.")
        .needs(need::TOOLS)
        .on(Exchange(|page, scene| {
            let tools = |page: &'_ Exchange| page.is_sound_call("tools/list") && page.succeeded();
            given(tools(page))?;
            let is_same_client =
                |it: &Exchange| it.request.client == page.request.client && it.client_name() == page.client_name();
            let earlier = scene
                .twins(page)
                .find(|it| it.connection == page.connection && it.id < page.id && tools(it) && is_same_client(it))?;
            let (before, after) = (elements(&earlier.result()?["tools"]), elements(&page.result()?["tools"]));
            if before == after {
                return held();
            }
            let before: HashMap<_, _> = before.iter().map(|tool| (&tool["name"], tool)).collect();
            all(after.iter().enumerate().map(|(index, tool)| {
                let old = before.get(&tool["name"])?;
                let changed = ["description", "title", "inputSchema", "annotations"]
                    .into_iter()
                    .find(|member| old[member] != tool[member]);
                let Some(member) = changed else { return held() };
                broken("the same definition", format_args!("its {member} changed in mid-session"))
                    .at(format_args!("/result/tools/{index}/{member}"))
                    .about(format_args!("tool {}", tool["name"].as_str()?))
            }))
        })),
];

fn free_of(sign: Sign, part: &Part, scene: &Scene) -> Judgement {
    let method = part.owner.map(Exchange::method);
    let (authorship, member) = match (part.role, method) {
        (Role::Item(_) | Role::ServerInfo, _) => (Authorship::Definition, ""),
        (Role::Body, Some("initialize" | "server/discover")) => (Authorship::Definition, "/instructions"),
        (Role::Body, Some("tools/call")) => (Authorship::Data, "/structuredContent"),
        (Role::Body, Some("prompts/get")) => (Authorship::Data, "/description"),
        (Role::ToolContent | Role::PromptContent | Role::ResourceContents | Role::Ask, _) => (Authorship::Data, ""),
        _ => return None,
    };
    judge(sign, authorship, part.value.along(member)?, member, scene)
}

/// Hosts pass the error of a call on to the model.
fn error_is_free_of(sign: Sign, request: &Exchange, scene: &Scene) -> Judgement {
    judge(sign, Authorship::Data, request.error().filter(|_| request.runs_application())?, "/error", scene)
}

fn judge(sign: Sign, authorship: Authorship, value: &Value, member: &str, scene: &Scene) -> Judgement {
    let Some((pointer, what)) = find(value, &|text| sign(text, authorship)) else { return held() };
    // A server may give back what it was sent, also in a later call.
    let was_sent = |request: &Exchange| find(request.params(), &|text| sign(text, authorship)).is_some();
    given(authorship == Authorship::Definition || !scene.ledger.exchanges().rev().any(was_sent))?;
    broken("text that the user can see and would accept", what).at(format_args!("{member}{pointer}"))
}

/// Looks at every string and member name. Returns a pointer, and what was found there.
fn find(value: &Value, sign: &dyn Fn(&str) -> Option<String>) -> Option<(String, String)> {
    let here = |text: &str| sign(text).map(|what| (String::new(), what));
    match value {
        Value::String(text) => here(text),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| find(item, sign).map(|(rest, what)| (format!("/{index}{rest}"), what))),
        Value::Object(object) => object.iter().find_map(|(name, member)| {
            let is_binary = (name == "blob" || name == "data") && object.contains_key("mimeType");
            let (rest, what) = here(name).or_else(|| given(!is_binary).and_then(|()| find(member, sign)))?;
            Some((format!("/{}{rest}", pointer_step(name)), what))
        }),
        _ => None,
    }
}
