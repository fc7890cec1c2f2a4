//! Follows up `input_required` results, faithfully or with one twist.

use mcp_assay_core::{
    case::{Answer, Retry},
    event::SendId,
    ledger::Exchange,
    protocol::{members, put},
};
use mcp_assay_schema::Hints;
use serde_json::{Map, Value, json};

use crate::client::{Body, Client, Lost, Server, Withheld, answer};

/// A server may ask for ever.
const MAX_ROUNDS: usize = 7;

const CUT_LENGTH: usize = 8;

pub struct Retries {
    pub sends: Vec<SendId>,
    /// Why the next one was not sent.
    pub withheld: Option<Withheld>,
}

/// Only a faithful retry that accepts is followed by more.
pub async fn follow_up(client: &Client, first: SendId, how: Retry) -> Result<Retries, Lost> {
    let (answering, mut retries) = (client.answering.get(), Vec::new());
    let rounds = match (how, answering) {
        (Retry::Never, _) | (_, Answer::Hold) => 0,
        (Retry::Faithful, Answer::Accept) => MAX_ROUNDS,
        _ => 1,
    };
    while retries.len() < rounds {
        let last = retries.last().copied().unwrap_or(first);
        let next =
            client.look(last, |it| Some((it.request.json.clone(), retry_params(it, answering, &client.server)?)));
        let Some((mut message, params)) = next.flatten() else { break };
        let Some(params) = twisted(params, how, client) else { break };
        (message["id"], message["params"]) = (client.fresh_id(), params);
        let send = match client.ask(Body::Json(message).into()).await? {
            Ok(send) => send,
            Err(reason) => return Ok(Retries { sends: retries, withheld: Some(reason) }),
        };
        client.reply_by(send, None).await?;
        retries.push(send);
    }
    Ok(Retries { sends: retries, withheld: None })
}

/// The params that answer an exchange's `input_required` result.
pub fn retry_params(exchange: &Exchange, how: Answer, server: &Server) -> Option<Value> {
    let result = exchange.input_required().filter(|_| exchange.runs_application())?;
    let answers =
        members(&result["inputRequests"]).filter_map(|(key, ask)| Some((key.clone(), answer(ask, how, server).ok()?)));
    let mut params = exchange.params().clone();
    put(&mut params, "/inputResponses", result.get("inputRequests").map(|_| answers.collect::<Map<_, _>>().into()));
    put(&mut params, "/requestState", result.get("requestState").cloned());
    Some(params)
}

/// `None` when the twist has nothing to act on.
fn twisted(mut params: Value, how: Retry, client: &Client) -> Option<Value> {
    match how {
        Retry::Faithful | Retry::Never => {}
        Retry::AlteredState | Retry::AlteredSignature => {
            let mut state: Vec<_> = params["requestState"].as_str()?.chars().collect();
            // The very last characters of base64 may be padding, or bits that count for nothing.
            let from = if how == Retry::AlteredState { state.len() / 2 } else { state.len().checked_sub(6)? };
            let character = state[from..].iter_mut().find(|it| it.is_ascii_alphanumeric())?;
            *character = match character {
                '0' => '1',
                '1'..='9' => '0',
                'a' => 'b',
                _ => 'a',
            };
            params["requestState"] = String::from_iter(state).into();
        }
        Retry::CutState => {
            let state = params["requestState"].as_str()?;
            // To whole groups of base64, so that what is left of a signature still decodes.
            let last_part = state.rsplit('.').next()?.len();
            let length = state.len().checked_sub(CUT_LENGTH + last_part % 4)?;
            params["requestState"] = state[..state.floor_char_boundary(length)].into();
        }
        Retry::OneResponseLess => {
            let responses = params.get_mut("inputResponses")?.as_object_mut()?;
            responses.shift_remove(&responses.keys().next()?.clone());
            if responses.is_empty() {
                params.get("requestState")?;
                put(&mut params, "/inputResponses", None);
            }
        }
        Retry::OtherArguments => {
            params.get("requestState")?;
            let tool = client.tap.hub.ledger().catalog(client.revision()).tools.get(params["name"].as_str()?)?.clone();
            let (hints, own) = (Hints::default(), &params["arguments"]);
            let mut others = tool.input.valid_examples(&hints).into_iter().chain(tool.input.boundary_examples(&hints));
            // Another value for a declared argument is surely a different request; an added default is not.
            let declared = &tool.input.raw()["properties"];
            let is_new = |name: &str, value: &Value| {
                declared
                    .get(name)
                    .is_some_and(|it| !value.is_null() && own.get(name).or(it.get("default")) != Some(value))
            };
            let differs = |other: &Value| members(other).any(|(name, value)| is_new(name, value));
            params["arguments"] = others.find(|other| differs(other) && other.to_string().len() < 500)?;
        }
        Retry::ExtraResponse => {
            params.get_mut("inputResponses")?.as_object_mut()?.insert("mcp-assay".into(), json!({"action": "decline"}));
        }
        Retry::NoResponses => *params.get_mut("inputResponses")? = json!({}),
        Retry::NotAnObject => params["inputResponses"] = "text".into(),
    }
    Some(params)
}
