//! Strings that match a `pattern`.

use std::sync::OnceLock;

use jsonschema::Draft;
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};
use serde_json::{Value, json};

use crate::user::Engine;

/// Parts of the expression to visit for one string; nested repetitions multiply.
const MAX_STEPS: usize = 10_000;
/// The characters to try first in a class, most ordinary first.
const PREFERRED: &str = "a1AexZ09_-. é";

pub(super) struct Pattern {
    source: String,
    engine: OnceLock<Option<Engine>>,
    syntax: OnceLock<Option<Hir>>,
}

/// The decisions in writing a match.
pub(super) trait Choices {
    /// An index below `count`; 0 is the most ordinary.
    fn pick(&mut self, count: usize) -> usize;
    /// How often to repeat something beyond its minimum.
    fn extra_repeats(&mut self) -> usize;
}

/// Makes the same decisions every time.
pub(super) struct Fixed {
    pub pick: usize,
    pub extra_repeats: usize,
}

impl Choices for Fixed {
    fn pick(&mut self, count: usize) -> usize {
        self.pick % count
    }

    fn extra_repeats(&mut self) -> usize {
        self.extra_repeats
    }
}

impl Pattern {
    pub fn new(source: &str) -> Self {
        Self { source: source.to_owned(), engine: OnceLock::new(), syntax: OnceLock::new() }
    }

    pub fn matches(&self, text: &Value) -> bool {
        let compile = || Engine::compile(&json!({"pattern": self.source}), Draft::Draft7, 1).ok();
        self.engine.get_or_init(compile).as_ref().is_some_and(|engine| engine.validator.is_valid(text))
    }

    /// A likely match. Assertions are ignored, so the caller checks it.
    pub fn sample(&self, choices: &mut impl Choices) -> Option<String> {
        let Some(syntax) = self.syntax.get_or_init(|| parse(&self.source)) else {
            return jsonschema_regex::pattern_example(&self.source);
        };
        let mut text = String::new();
        write(syntax, choices, &mut text, &mut MAX_STEPS.clone()).map(|()| text)
    }
}

fn parse(source: &str) -> Option<Hir> {
    let body = jsonschema_regex::split_leading_lookaheads(source).and_then(|mut parts| parts.pop());
    let translated = jsonschema_regex::to_rust_regex(body.as_deref().unwrap_or(source)).ok()?;
    regex_syntax::parse(&translated).ok()
}

fn write(hir: &Hir, choices: &mut impl Choices, text: &mut String, steps: &mut usize) -> Option<()> {
    *steps = steps.checked_sub(1)?;
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => {
            *steps = steps.checked_sub(literal.0.len())?;
            text.push_str(str::from_utf8(&literal.0).ok()?);
        }
        HirKind::Class(Class::Unicode(class)) => text.push(character(class, choices)?),
        HirKind::Class(Class::Bytes(class)) => {
            text.push(character(&class.to_unicode_class()?, choices)?);
        }
        HirKind::Capture(capture) => write(&capture.sub, choices, text, steps)?,
        HirKind::Alternation(all) => write(&all[choices.pick(all.len())], choices, text, steps)?,
        HirKind::Concat(all) => {
            all.iter().try_for_each(|part| write(part, choices, text, steps))?;
        }
        HirKind::Repetition(repetition) => {
            let most = repetition.max.map_or(usize::MAX, |max| max as usize);
            let times = (repetition.min as usize).saturating_add(choices.extra_repeats()).min(most);
            (0..times).try_for_each(|_| write(&repetition.sub, choices, text, steps))?;
        }
    }
    Some(())
}

/// A preferred character of the class, or an end of one of its ranges.
fn character(class: &ClassUnicode, choices: &mut impl Choices) -> Option<char> {
    let ranges = class.ranges();
    let is_member =
        |c: &char| ranges.get(ranges.partition_point(|range| range.end() < *c)).is_some_and(|r| r.start() <= *c);
    let ends = ranges.iter().take(4).flat_map(|range| [range.start(), range.end()]);
    let mut candidates = PREFERRED.chars().filter(is_member).chain(ends);
    let count = candidates.clone().count();
    candidates.nth(choices.pick(count.max(1)))
}
