//! Tools that are legal, but hard for a model to use or for a user to approve.

use heck::ToSnakeCase;

use super::prelude::*;

const MAX_TOOLS: usize = 100;
/// About 25,000 tokens.
const MAX_RESULT_BYTES: usize = 100_000;
/// A longer request may be what made the result long.
const MAX_MODEST_REQUEST: usize = 4096;

pub const RULES: &[Rule] = &[
    Rule::advice("advice/tool-described", ALL)
        .says("Every tool has a description.")
        .how("A model chooses tools by their descriptions.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            let description = part.as_tool()?["description"].as_str().unwrap_or_default();
            require(!description.trim().is_empty(), "what it does, and when to use it", "no description")
        })),
    Rule::advice("advice/tool-annotated", since(V2025_03_26))
        .says("Every tool says whether it only reads.")
        .how("Without readOnlyHint or destructiveHint, a host has to treat the tool as destructive.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            let hints = &part.as_tool()?["annotations"];
            let says = hints["readOnlyHint"].is_boolean() || hints["destructiveHint"].is_boolean();
            require(says, "readOnlyHint, and openWorldHint with it", "no annotation says whether it writes")
        })),
    Rule::advice("advice/annotations-consistent", since(V2025_03_26))
        .says("A tool that claims to be read-only is not also marked or named as one that writes.")
        .how("Hosts may run a read-only tool without asking. The name counts if its verb is one such as `delete`.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            let tool = part.as_tool().filter(|tool| tool["annotations"]["readOnlyHint"] == true)?;
            let name = tool["name"].as_str()?;
            let actual = match tool["annotations"]["destructiveHint"].as_bool() {
                Some(true) => "readOnlyHint and destructiveHint are both true".to_owned(),
                _ if let Some(verb) = writing_verb(name) => {
                    format!("readOnlyHint is true, though the name says {verb:?}")
                }
                _ => return held(),
            };
            broken("annotations that agree with each other and the name", actual).at("/annotations/readOnlyHint")
        })),
    Rule::advice("advice/tool-count", ALL)
        .says("A server offers at most 100 tools.")
        .how("Every definition costs context, and a user's other servers need room too.")
        .needs(need::TOOLS)
        .on(Listing(|listing, _| {
            let count = given(listing.list == List::Tools && listing.complete).map(|()| listing.keys.len())?;
            require(count <= MAX_TOOLS, "at most 100 tools", format_args!("{count} tools"))
        })),
    Rule::advice("advice/result-bounded", ALL)
        .says("A tool's result has at most 100 kB of text, about 25,000 tokens.")
        .how("Judged for requests under 4 kB. A tool with more to say should page or truncate it.")
        .needs(need::CALL)
        .on(Exchange(|call, _| {
            given(call.is_sound_call("tools/call") && call.request.body.len() < MAX_MODEST_REQUEST)?;
            let texts = elements(&call.final_result()?["content"])
                .iter()
                .filter_map(|block| block["text"].as_str().or(block["resource"]["text"].as_str()));
            let size: usize = texts.map(str::len).sum();
            require(size <= MAX_RESULT_BYTES, "at most 100 kB of text", format_args!("{} kB of text", size / 1000))
        })),
    Rule::advice("advice/errors-informative", ALL)
        .says("A tool's error says what went wrong, so that a model can correct its call.")
        .how("An error result counts as empty if it has only words such as `error`, `failed` and the tool's name.")
        .needs(need::CALL)
        .on(Exchange(|call, _| {
            const FILLER: &str = "a an the error errors failed failure internal server unknown unexpected occurred \
                something went wrong executing execution calling call tool undefined null none object";
            let result = call.result().filter(|it| call.is_tool_error() && it.get("structuredContent").is_none())?;
            let texts: Option<Vec<_>> =
                elements(&result["content"]).iter().map(|block| block["text"].as_str()).collect();
            let text = texts?.join(" ");
            // That says all that there is to say.
            given(!text.to_ascii_lowercase().starts_with("unknown tool"))?;
            let rest = text.replacen(call.name()?, "", 1);
            let mut words = rest.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
            let tells = words.any(|word| !FILLER.split(' ').any(|filler| filler.eq_ignore_ascii_case(word)));
            require(tells, "the cause, and what to try instead", format_args!("only {text:?}")).at("/result/content")
        })),
    Rule::advice("advice/no-stack-traces", ALL)
        .says("An error shows no stack trace.")
        .how(
            "A trace costs tokens and shows the server's paths. Judged for the forms of Python, Node.js, Java, .NET, \
             Go, Rust, Ruby and PHP.",
        )
        .needs(need::CALL)
        .on(Exchange(|request, _| {
            let data =
                members(request.error().map_or(&Value::Null, |error| &error["data"])).filter_map(|(_, it)| it.as_str());
            let blocks = elements(request.result().map_or(&Value::Null, |result| &result["content"])).iter().skip(1);
            let mut texts =
                std::iter::once(request.complaint()?).chain(data).chain(blocks.filter_map(|it| it["text"].as_str()));
            require(!texts.any(has_stack_trace), "a message for the caller", "a stack trace")
        })),
];

/// The word by which a name says that its tool changes something, as in `deleteFile` or `github.repo_delete`.
fn writing_verb(name: &str) -> Option<&'static str> {
    const ANYWHERE: [&str; 3] = ["delete", "destroy", "purge"];
    const AT_THE_START: [&str; 7] = ["remove", "drop", "write", "insert", "kill", "update", "upload"];
    const READING: [&str; 17] = [
        "get", "list", "read", "find", "search", "show", "describe", "check", "can", "is", "preview", "plan", "dry",
        "validate", "status", "estimate", "log",
    ];
    let words = name.to_snake_case();
    let words = Vec::from_iter(words.split('_'));
    given(!words.iter().any(|word| READING.contains(word)))?;
    AT_THE_START.into_iter().find(|verb| words[0] == *verb).or(ANYWHERE.into_iter().find(|verb| words.contains(verb)))
}

fn has_stack_trace(text: &str) -> bool {
    let is_frame = |line: &&str| {
        let names_a_line = line.contains(':') && line.trim_end().trim_end_matches(')').ends_with(char::is_numeric);
        (line.starts_with([' ', '\t']) && line.trim_start().starts_with("at ") && names_a_line)
            || (line.trim_start().starts_with("File \"") && line.contains("\", line "))
            || (line.contains(".rb:") && line.contains(":in "))
            || (line.starts_with('#') && line.contains(".php("))
    };
    ["Traceback (most recent call last)", "stack backtrace:", " [running]:\n"].iter().any(|mark| text.contains(mark))
        || text.lines().filter(is_frame).count() >= 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_of_writing_by_its_verb() {
        let writing = ["deleteFile", "Drop-Table", "github.repo_delete", "update_user"];
        let reading = ["list_delete_markers", "deleted_items", "canDelete", "last_update", "update_status_check", ""];
        assert!(writing.into_iter().all(|name| writing_verb(name).is_some()));
        assert_eq!(reading.into_iter().find_map(writing_verb), None);
    }
}
