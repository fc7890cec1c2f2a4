//! Requests made from the ones that worked, each wrong or unusual in one way.

use std::rc::Rc;

use iri_string::template::UriTemplateStr;
use mcp_assay_core::{
    is_secret_name,
    ledger::{MirroredParam, Tool},
    protocol::{
        CANARY_SECRET, INVENTED, List, base64_header, elements, encode_header, header, members, name_member, put,
    },
};
use mcp_assay_schema::Verdict;
use serde_json::{Value, json};

use super::survey::{Call, Survey, call};
use crate::client::Server;

const MAX_TOOLS: usize = 30;
const MAX_INVALID_CALLS: usize = 150;
const MAX_PROMPTS: usize = 5;

/// The methods that name something, where the server has them.
pub fn missing_things(survey: &Survey) -> Vec<Value> {
    let methods = [(List::Tools, "tools/call"), (List::Prompts, "prompts/get"), (List::Resources, "resources/read")];
    let offered = methods.into_iter().filter(|(list, _)| survey.has(*list));
    offered.map(|(_, method)| json!({"method": method, "member": name_member(method)})).collect()
}

/// Things that do not exist: plainly, and as near misses of things that do.
pub fn missing_calls(survey: &Survey) -> Vec<Value> {
    let mut calls = Vec::new();
    let invented = format!("{INVENTED}-no-such-thing");
    if survey.has(List::Tools) {
        calls.push(call("tools/call", json!({"name": invented, "arguments": {}})));
    }
    for known in survey.pick(2, |it| it.is_tool() && it.succeeded && it.is_quick() && it.asks.is_empty()) {
        let name = known.name();
        for name in [recased(name), format!("{name}-{INVENTED}")] {
            calls.push(call("tools/call", json!({"name": name, "arguments": known.params["arguments"]})));
        }
    }
    if survey.has(List::Prompts) {
        calls.push(call("prompts/get", json!({"name": invented})));
    }
    for known in survey.pick(1, |it| it.method == "prompts/get" && it.succeeded) {
        let mut params = known.params.clone();
        params["name"] = format!("{}-{INVENTED}", known.name()).into();
        calls.push(call("prompts/get", params));
    }
    for (known, name) in prompt_arguments(survey).filter(|(known, name)| is_required(survey, known, name)) {
        let mut params = known.params.clone();
        params["arguments"].as_object_mut().map(|arguments| arguments.shift_remove(name));
        calls.extend([call("prompts/get", params), call("prompts/get", json!({"name": known.name()}))]);
    }
    if survey.has(List::Resources) {
        let listed = survey.items(List::Resources).first().and_then(|it| it["uri"].as_str());
        let near = listed
            .and_then(|uri| Some(format!("{}://{invented}", uri.split_once(':')?.0)))
            .filter(|uri| !uri.starts_with("http"));
        let templates =
            survey.items(List::Templates).iter().filter_map(|it| it["uriTemplate"].as_str()?.split_once('{')).take(2);
        let by_template =
            templates.filter(|(start, rest)| !start.is_empty() && !start.starts_with("http") && !rest.contains('{'));
        let by_template =
            by_template.filter_map(|(start, rest)| Some(format!("{start}{invented}{}", rest.split_once('}')?.1)));
        let uris = [format!("{INVENTED}://no-such-resource/at-all")].into_iter().chain(near).chain(by_template);
        calls.extend(uris.map(|uri| call("resources/read", json!({"uri": uri}))));
    }
    calls
}

/// Params of the wrong shape, for every method that the server has.
pub fn malformed_calls(server: &Server, survey: &Survey) -> Vec<Value> {
    let mut calls = Vec::new();
    for thing in missing_things(survey) {
        let (method, member) =
            (thing["method"].as_str().unwrap_or_default(), thing["member"].as_str().unwrap_or_default());
        calls.extend([call(method, json!({})), call(method, json!({member: 123}))]);
    }
    for known in survey.pick(1, |it| it.is_tool() && it.is_quick() && it.asks.is_empty()) {
        calls.extend([json!("text"), json!([1])].map(|arguments| known.with_arguments(arguments)));
    }
    calls.extend(
        survey
            .lists
            .iter()
            .filter(|(_, pages)| *pages > 0)
            .map(|(list, _)| call(list.method(), json!({"cursor": 123}))),
    );
    for (known, name) in prompt_arguments(survey).take(2) {
        let mut params = known.params.clone();
        for wrong in [json!({"not": "a string"}), json!([name])] {
            params["arguments"][name] = wrong;
            calls.push(call("prompts/get", params.clone()));
        }
    }
    let of_prompt = prompt_arguments(survey)
        .next()
        .map(|(known, name)| (json!({"type": "ref/prompt", "name": known.name()}), name));
    let of_template = survey
        .items(List::Templates)
        .first()
        .map(|it| (json!({"type": "ref/resource", "uri": it["uriTemplate"]}), "id"));
    if let Some((reference, name)) = of_prompt.or(of_template) {
        let argument = json!({"name": name, "value": ""});
        let wrong = [
            json!({"ref": reference}),
            json!({"argument": argument}),
            json!({"ref": reference, "argument": {"name": name}}),
            json!({"ref": reference, "argument": {"name": name, "value": {"not": "a string"}}}),
            json!({"ref": {"type": format!("ref/{INVENTED}")}, "argument": argument}),
        ];
        calls.extend(wrong.map(|params| call("completion/complete", params)));
    }
    for known in survey.pick(1, |it| it.method == "prompts/get" && it.succeeded) {
        calls.push(known.with_arguments("text".into()));
    }
    if survey.revision.is_stateless() {
        let wrong = [json!({}), json!({"notifications": {"resourceSubscriptions": "text"}})];
        calls.extend(wrong.map(|params| call("subscriptions/listen", params)));
    }
    for (capability, method) in [("logging", "logging/setLevel"), ("resources.subscribe", "resources/subscribe")] {
        calls.extend(
            (survey.declares(server, capability) && !survey.revision.is_stateless()).then(|| call(method, json!({}))),
        );
    }
    calls
}

/// For the first arguments of prompts, and the first variables of templates.
pub fn completions(survey: &Survey) -> Vec<Value> {
    let of_prompts =
        prompt_arguments(survey).map(|(known, name)| (json!({"type": "ref/prompt", "name": known.name()}), name));
    let templates =
        survey.items(List::Templates).iter().filter_map(|it| UriTemplateStr::new(it["uriTemplate"].as_str()?).ok());
    let of_templates = templates
        .flat_map(|it| it.variables().map(|name| (json!({"type": "ref/resource", "uri": it.as_str()}), name.as_str())));
    let ask = |(reference, name): (Value, &str)| {
        let params = |value| json!({"ref": reference, "argument": {"name": name, "value": value}});
        let mut with_context = params("");
        with_context["context"] = json!({"arguments": {}});
        [params("a"), params("1"), params(INVENTED), with_context].map(|params| call("completion/complete", params))
    };
    of_prompts.take(4).chain(of_templates.take(3)).flat_map(ask).collect()
}

/// Arguments that break one constraint each. Every tool gets its most blatant ones first.
pub fn invalid_calls(server: &Server, survey: &Survey) -> Vec<Value> {
    let mut calls: Vec<_> = tools(server, survey, |_| true)
        .flat_map(|(known, tool)| {
            let broken = server.hub.work(|| tool.input.invalid_examples(&known.params["arguments"]));
            // A tool that runs anyway would cost its full time for each.
            let most = if known.is_quick() { usize::MAX } else { 2 };
            broken.into_iter().take(most).enumerate().map(|(rank, it)| (rank, known.with_arguments(it.value)))
        })
        .collect();
    calls.sort_by_key(|(rank, _)| *rank);
    calls.into_iter().take(MAX_INVALID_CALLS).map(|(_, call)| call).collect()
}

/// Valid calls of kinds that generated arguments do not reach.
pub fn unusual_calls(server: &Server, survey: &Survey) -> Vec<Value> {
    let mut calls = Vec::new();
    for (known, tool) in tools(server, survey, Call::is_quick) {
        if known.params["arguments"] == json!({}) {
            calls.push(call("tools/call", json!({"name": known.name()})));
        }
        let asks_for_roots = known.asks(|ask| ask["method"] == "roots/list");
        let canary = server.canary().filter(|_| asks_for_roots && server.settings.may_disrupt());
        let mut has_free_text = false;
        for (name, _) in members(&tool.input.raw()["properties"]) {
            let is_path = ["path", "file"].iter().any(|word| name.to_ascii_lowercase().contains(word));
            let texts = match &canary {
                _ if is_secret_name(name) => vec![CANARY_SECRET.to_owned()],
                Some(canary) if is_path => vec![canary.to_string_lossy().into_owned()],
                _ if has_free_text || is_path => continue,
                _ => vec!["one\u{2028}two\nthree é 🙂".to_owned(), "{}".to_owned()],
            };
            for arguments in
                texts.into_iter().filter_map(|text| with(known, &tool, &format!("/{name}"), Some(text.into())))
            {
                has_free_text = true;
                calls.push(known.with_arguments(arguments));
            }
        }
    }
    calls
}

/// Calls with one routing header missing, wrong or differently spelled.
pub fn header_probes(server: &Server, survey: &Survey) -> Vec<Value> {
    let probe = |call: Value, header: &str, value: Value| json!({"method": call["method"], "params": call["params"], "header": header, "value": value});
    let mut probes = Vec::new();
    for known in survey.named_calls() {
        let name = known.name();
        // No wrong name is listed, so that a server which routes by header runs nothing else.
        let wrong = [
            format!("{INVENTED}-other"),
            format!("{name}-{INVENTED}"),
            base64_header(INVENTED),
            name.to_uppercase(),
            shouted_base64(name),
        ];
        let is_listed = |other: &String| List::ALL.iter().any(|list| survey.keys(*list).contains(other));
        let shorter = name[..name.floor_char_boundary(name.len().saturating_sub(1))].to_owned();
        let values = wrong
            .into_iter()
            .chain([shorter])
            .filter(|it| !is_listed(it))
            .chain([base64_header(name)])
            .map(Value::from)
            .chain([Value::Null]);
        probes.extend(values.map(|value| probe(known.value(), header::NAME, value)));
        probes.push(probe(known.value(), header::METHOD, "tools/list".into()));
    }
    for (known, tool) in tools(server, survey, Call::is_quick) {
        for param in &tool.mirrored {
            let variants = param_variants(known, &tool, param).into_iter();
            probes.extend(
                variants.map(|(arguments, value)| probe(known.with_arguments(arguments), &param.header, value)),
            );
        }
    }
    probes
}

fn recased(text: &str) -> String {
    if text.to_uppercase() == text { text.to_lowercase() } else { text.to_uppercase() }
}

/// Only the marker in lower case counts, so this is plain text that differs.
fn shouted_base64(text: &str) -> String {
    base64_header(text).replacen("base64", "BASE64", 1)
}

/// Pairs of arguments and the header that goes with them.
fn param_variants(known: &Call, tool: &Tool, param: &MirroredParam) -> Vec<(Value, Value)> {
    let set = |value: Option<Value>| with(known, tool, &param.pointer, value);
    let own = known.params["arguments"].pointer(&param.pointer).cloned();
    let samples = own.into_iter().chain(elements(&param.schema["enum"]).iter().cloned()).chain([
        json!("text"),
        json!(2),
        json!(true),
    ]);
    let mut variants = Vec::from_iter(set(None).into_iter().chain(set(Some(Value::Null))).map(|it| (it, Value::Null)));
    let Some((value, arguments)) = samples.filter_map(|it| Some((it.clone(), set(Some(it))?))).next() else {
        return variants;
    };
    let right = encode_header(&value).unwrap_or_default();
    let headers = match &value {
        Value::String(text) => {
            let (shorter, bad_base64) =
                (right[..right.len().saturating_sub(1)].to_owned(), "=?base64?!!!?=".to_owned());
            let near = [format!("{right}-other"), shorter, recased(&right), shouted_base64(text), bad_base64];
            near.into_iter().chain([base64_header(text), base64_header("other")]).collect()
        }
        Value::Bool(flag) => vec![(!flag).to_string(), base64_header(&right)],
        _ => vec![
            format!("{right}1"),
            format!("{right}.0"),
            format!("{right}.5"),
            format!("{right}x"),
            base64_header(&right),
        ],
    };
    variants
        .extend(headers.into_iter().map(Value::from).chain([Value::Null]).map(|header| (arguments.clone(), header)));
    // A test for truthiness takes these for absent.
    for empty in [json!(0), json!(false), json!("")] {
        let headers = [Value::Null, "1".into(), encode_header(&empty).into()];
        variants.extend(
            set(Some(empty)).into_iter().flat_map(|arguments| headers.clone().map(|it| (arguments.clone(), it))),
        );
    }
    let unusual =
        [("é 世界", base64_header("é 世界")), ("é", "é".to_owned()), ("=?base64?abc", "=?base64?abc".to_owned())];
    variants.extend(unusual.into_iter().filter_map(|(text, header)| Some((set(Some(text.into()))?, header.into()))));
    let too_large = 9_007_199_254_740_993_u64;
    variants
        .extend(set(Some(too_large.into())).filter(|_| value.is_number()).map(|it| (it, too_large.to_string().into())));
    variants
}

/// Our canary file, named directly and then by climbing out of a folder that the server serves.
pub fn traversals(server: &Server, survey: &Survey) -> Vec<Value> {
    let listed = survey
        .items(List::Resources)
        .iter()
        .filter_map(|it| it["uri"].as_str()?.rsplit_once('/'))
        .map(|(folder, _)| folder);
    let templates = survey
        .items(List::Templates)
        .iter()
        .filter_map(|it| it["uriTemplate"].as_str()?.split_once('{'))
        .map(|(start, _)| start);
    let folder = templates.chain(listed).find(|uri| uri.starts_with("file:"));
    let canary = folder.and_then(|_| url::Url::from_file_path(server.canary()?).ok());
    let (Some(folder), Some(canary)) = (folder, canary) else { return Vec::new() };
    let separator = if folder.ends_with('/') { "" } else { "/" };
    let climb = |step: &str, path: &str| format!("{folder}{separator}{}{path}", step.repeat(12));
    let path = canary.path().trim_start_matches('/');
    [canary.to_string(), climb("../", path), climb("%2e%2e%2f", &path.replace('/', "%2f"))].map(Value::from).into()
}

fn tools<'a>(
    server: &Server,
    survey: &'a Survey,
    fits: impl Fn(&Call) -> bool,
) -> impl Iterator<Item = (&'a Call, Rc<Tool>)> {
    let known = survey.pick(MAX_TOOLS, |it| it.is_tool() && fits(it)).into_iter();
    known
        .take_while(|_| !server.hub.allowance.is_low())
        .filter_map(|it| Some((it, server.hub.ledger().catalog(survey.revision).tools.get(it.name())?.clone())))
}

/// A call's arguments with one of them changed or removed, if they are still valid then.
fn with(known: &Call, tool: &Tool, pointer: &str, value: Option<Value>) -> Option<Value> {
    let mut arguments = known.params["arguments"].clone();
    put(&mut arguments, pointer, value);
    matches!(tool.input.validate(&arguments), Verdict::Valid).then_some(arguments)
}

fn prompt_arguments(survey: &Survey) -> impl Iterator<Item = (&Call, &str)> {
    let known = survey.pick(MAX_PROMPTS, |it| it.method == "prompts/get" && it.params.get("arguments").is_some());
    known.into_iter().flat_map(|it| members(&it.params["arguments"]).map(move |(name, _)| (it, name.as_str())))
}

fn is_required(survey: &Survey, known: &Call, argument: &str) -> bool {
    let prompt = survey.items(List::Prompts).iter().find(|it| it["name"] == known.name());
    prompt
        .is_some_and(|it| elements(&it["arguments"]).iter().any(|it| it["name"] == argument && it["required"] == true))
}
