//! Crashes and hangs. Each is confirmed on a fresh connection before it counts.

use super::prelude::*;
use crate::{
    event::{Ending, How},
    protocol::FIRST_FENCE_ID,
};

/// How many times its usual time a call must take before it counts as hung.
const FAR_BEYOND: u32 = 10;

pub const RULES: &[Rule] = &[
    Rule::must("robustness/no-crash", ALL, "")
        .says("The server does not exit or go away, whatever it is sent.")
        .how("The input is sent again to a fresh process, first alone and then after what had come before it.")
        .on(Loss(|ending, culprit| given(is_gone(ending)).and(death(ending)).about(cause(culprit))))
        .on(Closing(outlived)),
    Rule::must("robustness/keeps-serving", ALL, "")
        .says("The server goes on answering, whatever it is sent.")
        .how("After a missing reply, two cheap requests must also go unanswered, and again on a fresh process.")
        .on(Loss(|ending, culprit| given(!is_gone(ending)).and(death(ending)).about(cause(culprit))))
        .on(Closing(outlived)),
    Rule::must("robustness/no-hang", ALL, "")
        .says("A tool, prompt or resource that is normally quick does not hang.")
        .how(
            "It must outlast the timeout and ten times its usual time, twice, without progress. One that is \
             merely slow, or that was asked to wait, is not judged.",
        )
        .needs(need::CALL)
        .presumes(Premise::Experiment)
        .on(Exchange(|call, scene| {
            given(call.request.form == Form::Call && call.runs_application())?;
            given(call.request.is_legal() && call.cancelled.is_none())?;
            given(!call.request.flaws.iter().any(|flaw| flaw.concerns_a_name()))?;
            if call.fate != Some(Fate::Silent) {
                return call.reply().and(held());
            }
            given(call.related("notifications/progress").next().is_none())?;
            given(super::cancellation::stray_cancellation(call, scene).is_none())?;
            let waited = call.settled?.since(call.sent);
            let answered =
                scene.everywhere().filter(|it| it.is_sound_call(call.method()) && runs_the_same(it, call, scene));
            let answered: Vec<_> = answered.filter(|it| it.took().is_some()).collect();
            let usual = answered.iter().filter_map(|it| it.took()).max()?;
            given(waited > usual * FAR_BEYOND)?;
            given(
                answered
                    .iter()
                    .any(|it| !may_ask_for_more_time(&it.params()["arguments"], &call.params()["arguments"])),
            )?;
            broken(format_args!("a reply, which usually takes {usual:.0?}"), format_args!("none in {waited:.0?}"))
                .once_confirmed()
        })),
];

/// The same tool, prompt or resource; or one template, unless a number could ask it for more work.
fn runs_the_same(quick: &Exchange, slow: &Exchange, scene: &Scene) -> bool {
    let template = |it: &Exchange| {
        let uri = it.params()["uri"].as_str().filter(|uri| !scene.catalog().resources.contains(*uri))?;
        let has_stem = |template: &&String| template.split_once('{').is_some_and(|(stem, _)| uri.starts_with(stem));
        scene.catalog().templates.iter().filter(has_stem).max_by_key(|template| (template.find('{'), *template))
    };
    let has_number = |uri: &str| uri.split(['/', '=', '&', '?']).any(|part| part.parse::<f64>().is_ok());
    quick.name() == slow.name()
        || (template(slow).is_some_and(|own| template(quick) == Some(own)) && !slow.name().is_some_and(has_number))
}

fn is_gone(ending: &Ending) -> bool {
    matches!(ending.how, How::Exited { .. } | How::Unreachable(_))
}

fn outlived(scene: &Scene) -> Judgement {
    given(
        scene.connection.loss().is_none()
            && scene.connection.dismissal().is_none()
            && scene.connection.newest_answered.is_some(),
    )
    .and(held())
}

pub fn death(ending: &Ending) -> Judgement {
    let actual = match &ending.how {
        How::Exited { status, .. } => format!("it ended with {status}"),
        How::Unreachable(why) | How::Dismissed(why) => why.clone(),
        How::Breaking(why) => format!("it breaks off every response: {why}"),
        How::Stuck(waited) => format!("it answered nothing more in {waited:.0?}"),
    };
    broken("the server keeps serving", actual).once_confirmed().each(|breach| breach.shows_stderr = true)
}

/// What most likely ended the server. Death can show a message late, so pings are passed over.
pub fn culprit<'a>(scene: &Scene<'a>) -> Option<&'a Exchange> {
    let is_liveness_check = |it: &Exchange| it.is_sound() && it.request.id().is_some_and(is_fence_id);
    let latest = scene.history().rev().find(|it| !is_liveness_check(it) && !it.is_http("GET"));
    let running = scene.pending().rev().find(|it| it.runs_application() && it.cancelled.is_none());
    latest.filter(|it| !it.is_sound() || it.reply().is_none()).or(running).or(latest).or(scene.history().next_back())
}

pub fn is_fence_id(id: &Value) -> bool {
    id.as_i64().is_some_and(|id| (FIRST_FENCE_ID..2 * FIRST_FENCE_ID).contains(&id))
}

fn cause(culprit: &Exchange) -> String {
    match culprit.request.flaws.first() {
        None | Some(Flaw::InvalidArguments | Flaw::MissingPromptArgument) => culprit.subject(),
        Some(flaw) => flaw.to_string(),
    }
}

/// Whether the arguments differ from those of a quick call in a way that could mean more work.
pub fn may_ask_for_more_time(quick: &Value, slow: &Value) -> bool {
    const TIME_WORDS: [&str; 12] =
        ["sleep", "wait", "delay", "duration", "time", "second", "_ms", "interval", "slow", "long", "step", "block"];
    // `items` and `params` hold no milliseconds.
    let is_in_millis = |text: &str| text.trim_start_matches(char::is_numeric) == "ms" || text.ends_with("Ms");
    let speaks_of_time =
        |text: &str| is_in_millis(text) || TIME_WORDS.iter().any(|word| text.to_ascii_lowercase().contains(word));
    let changed = members(slow).filter(|(name, value)| quick[name.as_str()] != **value);
    let dropped = members(quick).filter(|(name, _)| slow.get(name).is_none());
    changed.chain(dropped).any(|(name, value)| {
        let before = quick[name.as_str()].as_f64().filter(|_| slow.get(name).is_some());
        let is_a_time = speaks_of_time(name);
        match value {
            // A timeout of 0 often means none.
            Value::Number(_) if is_a_time => {
                name.to_ascii_lowercase().contains("timeout") || before.is_none() || value.as_f64() > before
            }
            _ if is_a_time => true,
            Value::Number(_) => value.as_f64() > Some(before.map_or(10.0, |before| (before * 2.0).max(10.0))),
            Value::String(text) => speaks_of_time(text),
            Value::Object(_) => may_ask_for_more_time(&quick[name.as_str()], value),
            _ => false,
        }
    })
}
