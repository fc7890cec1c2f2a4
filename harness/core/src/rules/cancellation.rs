//! Cancelling the client's requests.

use super::prelude::*;
use crate::ledger::Moment;

const METHOD: &str = "notifications/cancelled";

pub const RULES: &[Rule] = &[
    Rule::should("cancellation/invalid-ignored", ALL, "basic/patterns/cancellation#error-handling")
        .says("A cancellation that is malformed or names an unknown request is ignored.")
        .how("Send each kind, then a normal request; on HTTP both 202 and an error status are legal.")
        .needs(need::MALFORMED)
        .presumes(Premise::Experiment)
        .on(Survives(|notice, scene| notice.method() == METHOD && target(notice, scene).is_none()))
        .on(Exchange(|request, scene| {
            given(
                request.is_sound()
                    && request.runs_application()
                    && request.cancelled.is_none()
                    && request.inputs.is_empty(),
            )?;
            let notice = stray_cancellation(request, scene)?;
            given(scene.controls(request).any(Exchange::succeeded))?;
            require(request.succeeded(), "the usual result, since another id was cancelled", request.outcome())
                .citing(notice.id)
                .once_confirmed()
        })),
    Rule::must("cancellation/race-tolerated", ALL, "basic/patterns/cancellation#timing-considerations")
        .says("A cancellation that arrives around or after the response does no harm.")
        .how(
            "Cancel a fast request at once and again after its answer, then check that the server still serves; a \
             response or none are both legal.",
        )
        .needs(need::MALFORMED)
        .on(Survives(|notice, scene| notice.method() == METHOD && target(notice, scene).is_some()))
        .on(Exchange(|call, scene| {
            given(call.is_sound() && call.runs_application() && call.cancelled.is_none() && call.inputs.is_empty())?;
            given(scene.ledger.last_cancellation > Some(call.sent))?;
            let mut near = scene.history().rev().take(32).filter(|it| it.runs_application());
            let cancelled = near.find(|it| it.cancelled.is_some_and(|at| call.was_open_at(at)))?;
            given(
                scene.controls(call).any(Exchange::succeeded) && !call.is_tool_error() && !scene.asks_for_input(call),
            )?;
            require(call.succeeded(), "the usual result, since another request was cancelled", call.outcome())
                .citing(cancelled.id)
                .once_confirmed()
        })),
    Rule::must("cancellation/only-for-listen", since(V2026_07_28), "basic/patterns/cancellation#behavior-requirements")
        .says(
            "The server sends notifications/cancelled only to end a subscription, with the listen request's id as \
             requestId.",
        )
        .how("Compare each requestId with the open listens.")
        .presumes(Premise::WholePast)
        .on(Message(|notice, scene| {
            given(notice.method() == METHOD)?;
            let id = notice.params().get("requestId")?;
            let is_known = scene.history().any(|it| it.is_listen() && it.request.has_id(id));
            given(is_known || !scene.connection.has_forgotten_subscription)?;
            require(is_known, "the id of a listen request", id).at("/params/requestId")
        })),
    Rule::should("cancellation/stops-work", ALL, "basic/patterns/cancellation#behavior-requirements")
        .says("The server stops working on a cancelled request.")
        .how(
            "Cancel a slow tool early. Progress that keeps coming well after the server read the notice gets a \
             warning; the specification lets work that cannot be stopped go on.",
        )
        .needs(need::SLOW)
        .on(Closing(|scene| {
            let has_reported = |it: &Exchange| it.related(PROGRESS).next().is_some();
            let would_report =
                |it: &Exchange| it.meta("progressToken").is_some() && scene.twins(it).chain([it]).any(has_reported);
            all(scene.history().filter(|it| it.runs_application() && it.cancelled.is_some() && would_report(it)).map(
                |call| {
                    given(knows_the_caller(scene))?;
                    let late = late_progress(call, scene)?;
                    require(late < 2, "no more progress", format_args!("{late} more notifications")).citing(call.id)
                },
            ))
        })),
    Rule::should("cancellation/no-response", until(V2025_11_25), "basic/utilities/cancellation#behavior-requirements")
        .says("The server sends no response, not even an error, for a request it cancelled on the client's notice.")
        .how("Needs a slow tool cancelled early; a normal result is legal if it raced or could not be stopped.")
        .needs(need::SLOW)
        .presumes(Premise::Experiment)
        .on(Closing(|scene| all(scene.history().map(|call| unanswered_once_cancelled(call, scene))))),
    Rule::must("stdio/silent-after-cancel", since(V2026_07_28), "basic/transports/stdio#cancellation")
        .over(Stdio)
        .says("After notifications/cancelled the server sends nothing more for that request or subscription.")
        .how(
            "Needs a slow tool or an open listen with changes; allow a grace period, and only warn on a late \
             response because uncancellable work may ignore the notice.",
        )
        .needs(need::SLOW)
        .on(Closing(|scene| {
            all(scene.history().map(|request| {
                if !request.is_listen() {
                    let late = late_progress(request, scene).filter(|late| *late == 1 && request.reply().is_none());
                    let trailing = late.and(
                        broken("nothing more for a cancelled request", "a progress notification").citing(request.id),
                    );
                    return all([unanswered_once_cancelled(request, scene), trailing]).at_most(Warn);
                }
                let read = scene.read_by(request.cancelled?)?;
                let is_before_the_end = |at| scene.connection.pipe_closed.is_none_or(|(_, closed)| at < closed);
                if request.acknowledgment().is_some()
                    && request.reply().is_some_and(|it| it.at > read && is_before_the_end(it.at))
                {
                    return broken("nothing more on a cancelled subscription", request.outcome())
                        .citing(request.id)
                        .at_most(Warn);
                }
                let is_late = |it: &&std::rc::Rc<Message>| {
                    it.at.since(read) > IN_FLIGHT
                        || scene.history().any(|call| call.runs_application() && (read..it.at).contains(&call.sent))
                };
                let late = request.related.iter().filter(|it| it.method() != METHOD).find(is_late);
                require(late.is_none(), "nothing more on a cancelled subscription", late.map_or("", |it| it.method()))
                    .citing(request.id)
            }))
        })),
];

/// Without a session, an HTTP server cannot tell whose request a cancellation means.
fn knows_the_caller(scene: &Scene) -> bool {
    scene.connection.transport != Http || scene.connection.session.is_some()
}

/// Over HTTP a cancellation can overtake its request, and then names nothing that the server knows.
fn cancelled_in_order(call: &Exchange) -> Option<Moment> {
    call.cancelled.filter(|at| !call.has_event_stream() || call.stream.opened < Some(*at))
}

/// How many progress notifications came well after the server had read the cancellation.
fn late_progress(call: &Exchange, scene: &Scene) -> Option<usize> {
    let read = scene.read_by(cancelled_in_order(call)?)?;
    // Closing its stream leaves nothing to see.
    given(!call.was_dropped())?;
    Some(call.related(PROGRESS).filter(|it| it.at.since(read) > IN_FLIGHT).count())
}

fn target<'a>(notice: &Exchange, scene: &Scene<'a>) -> Option<&'a Exchange> {
    let id = notice.params().get("requestId").filter(|_| notice.request.flaws.is_empty())?;
    scene.history().rev().find(|it| it.id < notice.id && it.request.has_id(id))
}

/// A cancellation of no known request, or of its id in another session, sent while this one was open.
pub fn stray_cancellation<'a>(request: &Exchange, scene: &Scene<'a>) -> Option<&'a Exchange> {
    given(scene.ledger.last_cancellation > Some(request.sent))?;
    let is_stray = |notice: &&Exchange| {
        if notice.connection == request.connection {
            return target(notice, scene).is_none();
        }
        scene.connection.session.is_some() && request.request.has_id(&notice.params()["requestId"])
    };
    let later = scene.everywhere().rev().take_while(|it| it.id > request.id);
    later.filter(|it| it.method() == METHOD && request.was_open_at(it.sent)).find(is_stray)
}

fn unanswered_once_cancelled(call: &Exchange, scene: &Scene) -> Judgement {
    given(call.runs_application() && call.is_sound())?;
    // The usual time of a call that asks for input is mostly the client's own.
    given(call.related.iter().all(|it| it.kind != Kind::Request))?;
    let cancelled = cancelled_in_order(call)?;
    let usual =
        scene.twins(call).filter(|it| it.cancelled.is_none() && it.succeeded()).filter_map(Exchange::took).min()?;
    // Any later, and the response may have been on its way already.
    let remaining = usual.checked_sub(cancelled.since(call.sent)).filter(|remaining| *remaining > IN_FLIGHT / 2)?;
    let Some(reply) = call.reply() else {
        // Silence shows something only if the server went on answering until the response was due.
        return given(scene.connection.last_reply?.since(cancelled) >= remaining).and(held());
    };
    let reports = |it: &Exchange| it.related(PROGRESS).count();
    let stopped_reporting = reports(call) > 0 && scene.twins(call).any(|it| reports(it) > reports(call));
    let ran_to_its_end = call.succeeded() && (!stopped_reporting || reply.at.since(cancelled) > remaining / 2);
    given(!ran_to_its_end || knows_the_caller(scene))?;
    broken("no response", call.outcome()).citing(call.id).at_most_if(ran_to_its_end, Advice)
}
