//! Takes in what the client sends.

use std::{rc::Rc, time::Duration};

use super::Dispatcher;
use crate::{
    event::{ConnectionId, SendId},
    ledger::{Exchange, Flaw, Form, Input, MAX_HEARD, Moment, Request, StreamLog},
    protocol::same_scalar,
    wire::footprint,
};

impl Dispatcher {
    /// The same as feeding [`EventKind::Sent`], for a request that is classified already.
    pub fn sent(&mut self, at: Duration, connection: ConnectionId, id: SendId, request: Request) {
        self.now = Moment { tick: self.now.tick + 1, at };
        let (now, inputs) = (self.now, self.inputs_of_retry(&request));
        if request.method == "notifications/cancelled" {
            self.ledger.last_cancellation = Some(now);
        }
        match (request.form, request.method.as_str()) {
            (Form::Response, _) => self.record_answer(connection, &request),
            (Form::Notification, "notifications/cancelled") => self.record_cancellation(connection, &request),
            (Form::Notification, "notifications/initialized") => {
                self.connection_mut(connection).initialized_sent.get_or_insert(now);
            }
            (Form::Call, "initialize") if request.flaws.contains(&Flaw::RepeatedInitialize) => {
                self.connection_mut(connection).reinitialized = true
            }
            (Form::Call, "initialize") => {
                let state = self.connection_mut(connection);
                state.initialize_sent.get_or_insert(now);
                state.client_capabilities = Rc::new(request.json["params"]["capabilities"].clone());
            }
            _ => {}
        }
        let state = self.connection_mut(connection);
        state.wait_for(id, &request);
        let exchange = Exchange {
            id,
            connection,
            revision: state.revision,
            sent: now,
            bytes_held: footprint(&request.body),
            question: request.question(),
            request,
            head: None,
            stream: StreamLog::default(),
            replies: Vec::new(),
            stray: None,
            related: Vec::new(),
            last_heard: None,
            inputs,
            cancelled: None,
            fate: None,
            settled: None,
        };
        self.ledger.add(exchange);
    }

    fn inputs_of_retry(&self, request: &Request) -> Vec<Input> {
        let earlier = request.continues.and_then(|send| self.ledger.exchange(send)?.input_required());
        let asks = earlier.into_iter().flat_map(|result| crate::protocol::members(&result["inputRequests"]));
        let answers = &request.json["params"]["inputResponses"];
        asks.map(|(key, ask)| Input { ask: ask.clone(), answer: answers[key].clone() }).collect()
    }

    fn record_answer(&mut self, connection: ConnectionId, answer: &Request) {
        let mut heard = self.ledger.connection(connection).heard.iter().rev();
        let Some(ask) = heard.find(|it| it.json.get("id").is_some_and(|id| same_scalar(id, &answer.json["id"]))) else {
            return;
        };
        let is_handle = |result: &&serde_json::Value| ask.params().get("task").and(result.get("task")).is_some();
        let answer = answer.json.get("result").filter(|result| !is_handle(result)).cloned().unwrap_or_default();
        let input = Input { ask: ask.json.clone(), answer };
        if let Some(exchange) = ask
            .about
            .and_then(|send| self.ledger.exchanges.get_mut(&send))
            .filter(|it| it.fate.is_none() && it.inputs.len() < MAX_HEARD)
        {
            exchange.inputs.push(input);
        }
    }

    fn record_cancellation(&mut self, connection: ConnectionId, notice: &Request) {
        let id = &notice.json["params"]["requestId"];
        let target = self.ledger.pending_with_id(connection, id).next().map(|it| it.id);
        if let Some(exchange) = target.and_then(|send| self.ledger.exchanges.get_mut(&send)) {
            exchange.cancelled.get_or_insert(self.now);
        }
    }
}
