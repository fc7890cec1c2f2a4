//! Ending a connection: the last replies, the session and the process.

use std::time::Duration;

use mcp_assay_core::{
    case::Answer,
    event::{EventKind, How, Pipe, SendId, Transport},
    ledger::{Exchange, Form, Ledger},
    rules::LINGER,
};

use super::{Body, Client, Draft, Wire, waiting::is_settled};

/// Replies may come out of order, so silence counts only this long after the message went out.
const SILENCE: Duration = Duration::from_millis(300);
/// How long a server may take to exit, beyond twice its time to start. Only the stateless era asks
/// for an exit, so a server of the other is not waited for as long.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
const EARLY_EXIT_PATIENCE: Duration = Duration::from_millis(600);
/// A server that is not being judged on its exit gets this long before SIGTERM.
const PARTING: Duration = Duration::from_millis(20);
const IDLE_LOOKS: usize = 2;
const BETWEEN_LOOKS: Duration = Duration::from_millis(15);

impl Client {
    /// Closes one of the server's pipes and sees whether it exits. `work` is what it still has to do.
    pub async fn close_pipe(&self, pipe: Pipe, work: Duration) {
        let Wire::Stdio(wire) = &self.wire else { return };
        self.tap.feed(EventKind::PipeClosed(pipe));
        wire.close(pipe);
        if pipe == Pipe::Stdout {
            // The pipe closes once its reader has been dropped; then the server has to write to it.
            tokio::task::yield_now().await;
            let _ = self.send(Body::Json(self.request(self.cheapest_method(), None)).into()).await;
            self.tap.within(SILENCE / 6, |_| false).await;
            self.let_it_work().await;
            wire.close(Pipe::Stdin);
        }
        let is_judged = self.revision().is_stateless() && pipe == Pipe::Stdin;
        let base = if is_judged { EXIT_PATIENCE } else { EARLY_EXIT_PATIENCE };
        let patience = base + work + self.server.start_time.get().unwrap_or_default().min(base) * 2;
        self.tap.within(patience, |_| false).await;
        self.let_it_work().await;
        if self.tap.state().ending.is_none() {
            self.tap.feed(EventKind::Ended(wire.process.ending(wire.process.exit().unwrap_or(How::Stuck(patience)))));
        }
    }

    /// Waits while our server's process is at work, so that a busy machine changes no verdict.
    pub async fn let_it_work(&self) {
        let Some(process) = self.process() else { return };
        let (hub, mut idle_looks) = (&self.tap.hub, 0);
        let started = hub.now();
        // A process that has just exited, or that hands over between threads, looks idle for a moment.
        while idle_looks < IDLE_LOOKS && self.check_alive().is_ok() && hub.now() < started + self.start_patience() {
            idle_looks = if process.is_at_work() { 0 } else { idle_looks + 1 };
            self.tap.within(BETWEEN_LOOKS, |_| false).await;
            hub.allowance.spend_waiting(started, hub.now());
        }
    }

    /// Gives all that may have gone unanswered its last chance, and then calls it silence.
    pub async fn collect_silences(&self) {
        self.answer_held(Answer::Accept).await;
        let is_open = |it: &&Exchange| (!it.is_sound() && it.request.form != Form::Bodiless) && it.cancelled.is_none();
        let open: Vec<_> =
            self.tap.hub.ledger().pending(self.id()).filter(is_open).map(|it| (it.id, self.last_chance(it))).collect();
        for &(send, deadline) in &open {
            self.tap.until(deadline, |ledger| is_settled(ledger, send)).await;
        }
        // Silence counts only where the server has answered something sent later, and we have read on.
        let newest_answered = self.tap.state().newest_answered.filter(|_| self.tap.state().dismissal().is_none());
        for (send, _) in open.into_iter().filter(|(send, _)| Some(*send) < newest_answered) {
            self.tap.feed(EventKind::Deadline { send });
        }
    }

    fn last_chance(&self, exchange: &Exchange) -> Duration {
        let timeout = self.server.settings.timeout;
        match exchange.request.replies_due() {
            0 => Duration::ZERO,
            _ if !self.server.settings.is_local() => exchange.sent.at + timeout,
            _ if exchange.runs_application() => exchange.sent.at + (SILENCE * 5).min(timeout),
            _ => exchange.sent.at + SILENCE,
        }
    }

    pub async fn close(&self) {
        if self.tap.state().closed {
            return;
        }
        self.collect_silences().await;
        match &self.wire {
            Wire::Stdio(wire) => {
                self.tap.feed(EventKind::Closed);
                wire.close(Pipe::Stdin);
                let _ = tokio::time::timeout(PARTING, wire.process.exited()).await;
                wire.process.stop().await;
            }
            Wire::Http(_) => {
                self.end_streams().await;
                self.end_session().await;
                self.tap.feed(EventKind::Closed);
                self.event_stream.get().inspect(|stream| self.disconnect(*stream));
            }
        }
    }

    async fn end_streams(&self) {
        let open = |ledger: &Ledger| -> Vec<(SendId, Option<Duration>)> {
            let open = ledger
                .history(self.id())
                .filter(|it| it.stream.end.is_none() && Some(it.id) != self.event_stream.get());
            open.map(|it| (it.id, it.reply().map(|reply| reply.at.at))).collect()
        };
        // One stream that outstays its response is enough to show it.
        let oldest = open(&self.tap.hub.ledger()).into_iter().find_map(|(send, answered)| Some((send, answered?)));
        if let Some((send, answered)) = oldest {
            self.tap
                .until(answered + LINGER, |ledger| ledger.exchange(send).is_none_or(|it| it.stream.end.is_some()))
                .await;
        }
        let still_open = open(&self.tap.hub.ledger());
        still_open.into_iter().for_each(|(send, _)| self.disconnect(send));
    }

    async fn end_session(&self) {
        let is_live = {
            let state = self.tap.state();
            state.session.is_some() && !state.session_deleted && state.ending.is_none()
        };
        let is_ours = self.transport == Transport::Http && self.generation == self.server.generation.get();
        if is_live
            && is_ours
            && let Ok(send) = self.send(Draft::bodiless("DELETE")).await
        {
            self.delivered(send).await;
        }
    }

    pub fn has_exited(&self) -> bool {
        self.tap.state().ending.as_ref().is_some_and(|ending| matches!(ending.how, How::Exited { .. }))
    }
}
