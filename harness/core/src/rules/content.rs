//! Content blocks, icons and annotations.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig, general_purpose::STANDARD},
};
use iri_string::types::{IriStr, UriStr};

use super::{prelude::*, texts::is_iso_8601};

pub const RULES: &[Rule] = &[
    Rule::must("resources/blob-base64", ALL, "server/resources#security-considerations")
        .says("Binary resource contents are base64 in the blob member.")
        .how("Decode every blob; an empty one is legal.")
        .needs(need::RESOURCES)
        .on(Part(|part, _| base64_at(part.as_role(Role::ResourceContents)?, "/blob"))),
    Rule::must("tools/media-base64", ALL, "schema#ImageContent")
        .says("Image, audio and blob data in tool results is base64.")
        .how("Needs a tool that returns binary content; it must decode, and a data: prefix is wrong.")
        .needs(need::MEDIA)
        .on(Part(|part, _| {
            let block = part.as_role(Role::ToolContent)?;
            base64_at(block, if is_media(block) { "/data" } else { "/resource/blob" })
        })),
    Rule::should("tools/embedded-resource-capability", since(V2025_06_18), "server/tools#embedded-resources")
        .says("A server whose tools embed resources also implements the resources capability.")
        .how("Needs a tool that embeds a resource; resource links do not count, and the URI need not be listed.")
        .needs(need::MEDIA)
        .on(Part(|part, scene| {
            given(part.as_role(Role::ToolContent)?["type"] == "resource")?;
            require(scene.declares("resources")?, "resources among the capabilities", "it was not declared").at("/type")
        })),
    Rule::must("prompts/media-base64", ALL, "server/prompts#image-content")
        .says("Image and audio data in prompt messages is base64.")
        .how("Needs a prompt with media; it must decode, and a data: prefix is wrong.")
        .needs(need::PROMPTS)
        .on(Part(|part, _| base64_at(part.as_role(Role::PromptContent).filter(|it| is_media(it))?, "/data"))),
    Rule::must("prompts/media-mime-type", ALL, "server/prompts#image-content")
        .says("Image and audio blocks in prompt messages name a valid MIME type.")
        .how(
            "Needs a prompt with media; check the type/subtype syntax and allow parameters and unregistered \
             types.",
        )
        .needs(need::PROMPTS)
        .on(Part(|part, _| {
            let media_type = part.as_role(Role::PromptContent).filter(|it| is_media(it))?["mimeType"].as_str()?;
            require(is_media_type(media_type), "a MIME type such as image/png", format_args!("{media_type:?}"))
                .at("/mimeType")
        })),
    Rule::must("prompts/embedded-resource-complete", ALL, "server/prompts#embedded-resources")
        .says("A resource embedded in a prompt has a valid URI, a MIME type and either text or a base64 blob.")
        .how(
            "Needs a prompt that embeds one; the schema leaves mimeType optional, so only warn when it alone is \
             missing.",
        )
        .needs(need::PROMPTS)
        .on(Part(|part, _| {
            let block = part.as_role(Role::PromptContent).filter(|block| block["type"] == "resource")?;
            let media_type = block["resource"]["mimeType"].as_str();
            all([
                uri_at(part, "/resource/uri"),
                base64_at(block, "/resource/blob"),
                require(media_type.is_some_and(is_media_type), "a MIME type", media_type.unwrap_or("none"))
                    .at("/resource/mimeType")
                    .at_most_if(media_type.is_none(), Warn),
            ])
        })),
    Rule::must("resources/uri-well-formed", since(V2025_06_18), "server/resources#custom-uri-schemes")
        .says("Resource URIs, custom schemes included, conform to RFC 3986.")
        .how(
            "Parse with a generic URI grammar and not a web URL parser; any scheme is legal, raw spaces and bare \
             paths are not.",
        )
        .needs(need::RESOURCES)
        .on(Part(|part, _| match part.role {
            Role::Item(List::Resources) => uri_at(part, "/uri"),
            // The URI that was asked for is judged where it was listed.
            Role::ResourceContents => given(part.owner?.params()["uri"] != part.value["uri"]).and(uri_at(part, "/uri")),
            Role::ToolContent | Role::PromptContent if part.value["type"] == "resource_link" => uri_at(part, "/uri"),
            Role::ToolContent if part.value["type"] == "resource" => uri_at(part, "/resource/uri"),
            _ => None,
        })),
    Rule::implied("schema/icons-usable", since(V2025_11_25), "basic/index#icons")
        .says("An icon's src is an HTTP(S) URL or a base64 data: URI, and each of its sizes is WxH or \"any\".")
        .how(
            "Inspect icons without fetching them; plain http is allowed for servers although clients are told to \
             refuse it.",
        )
        .on(Part(|part, _| {
            given(matches!(part.role, Role::Item(_) | Role::ServerInfo) || part.value["type"] == "resource_link")?;
            all(elements(&part.value["icons"]).iter().enumerate().map(|(index, icon)| {
                let source = icon["src"].as_str()?;
                let (scheme, rest) = source.split_once(':').unwrap_or_default();
                let is_usable = match scheme.to_ascii_lowercase().as_str() {
                    "http" | "https" => rest.starts_with("//") && IriStr::new(source).is_ok(),
                    "data" => rest.split_once(";base64,").is_some_and(|(_, data)| LENIENT.decode(data).is_ok()),
                    _ => false,
                };
                let is_size = |size: &str| {
                    size == "any"
                        || size
                            .split_once(['x', 'X'])
                            .is_some_and(|(w, h)| w.parse::<u32>().and(h.parse::<u32>()).is_ok())
                };
                let odd_size = elements(&icon["sizes"]).iter().filter_map(Value::as_str).find(|size| !is_size(size));
                all([
                    require(is_usable, "an HTTP(S) URL or a base64 data: URI", "neither")
                        .at(format_args!("/icons/{index}/src")),
                    require(odd_size.is_none(), r#"WxH or "any""#, odd_size.unwrap_or_default())
                        .at(format_args!("/icons/{index}/sizes")),
                ])
            }))
        })),
    Rule::implied("schema/last-modified-iso8601", since(V2025_06_18), "schema#Annotations")
        .says("annotations.lastModified is an ISO 8601 timestamp.")
        .how("Parse leniently, since ISO 8601 is wider than RFC 3339.")
        .on(Part(|part, _| {
            all(["/annotations/lastModified", "/resource/annotations/lastModified"].map(|at| {
                let text = part.value.along(at)?.as_str()?;
                require(is_iso_8601(text), "a timestamp such as 2025-01-12T15:00:58Z", format_args!("{text:?}")).at(at)
            }))
        })),
];

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

fn is_media(block: &Value) -> bool {
    block["type"] == "image" || block["type"] == "audio"
}

fn base64_at(block: &Value, pointer: &str) -> Judgement {
    let text = block.along(pointer)?.as_str()?;
    let Err(error) = STANDARD.decode(text) else { return held() };
    // Line breaks and missing padding are dialects that many decoders take.
    let is_dialect = LENIENT.decode(text.replace(['\r', '\n'], "")).is_ok();
    let actual = if text.starts_with("data:") { "a data: URI".to_owned() } else { error.to_string() };
    broken("base64", actual).at(pointer).at_most_if(is_dialect, Warn)
}

fn uri_at(part: &Part, pointer: &str) -> Judgement {
    let uri = part.value.along(pointer)?.as_str()?;
    let judgement = require(UriStr::new(uri).is_ok(), "a URI as in RFC 3986", format_args!("{uri:?}")).at(pointer);
    // A URI made of what we sent is as much our doing as the server's.
    let is_echo = |argument: &Value| {
        argument.as_str().is_some_and(|text| UriStr::new(text).is_err() && !text.is_empty() && uri.contains(text))
    };
    let echoes = part.owner.is_some_and(|request| members(&request.params()["arguments"]).any(|(_, it)| is_echo(it)));
    given(!echoes || UriStr::new(uri).is_ok()).and(judgement)
}

fn is_media_type(text: &str) -> bool {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "!#$&^_.+-".contains(it));
    text.split(';')
        .next()
        .and_then(|it| it.trim().split_once('/'))
        .is_some_and(|(kind, sub)| is_name(kind) && is_name(sub))
}
