//! Combinations of parts: choices with choices, edges with choices and with edges, and related values.

use serde_json::Value;

use super::{
    edit::{self, Site, Standing},
    form::{Kind, number},
    model::Model,
    odd,
    role::{Role, is_in, words},
};

pub(super) const MAX_COMBINATIONS: usize = 500;
const MAX_FACTORS: usize = 32;
const MAX_LEVELS: usize = 12;
/// Up to here each pair gets a value of its own, so that a third choice cannot mask it.
const MAX_LONE_PAIRS: usize = 400;
/// Up to this many, every combination of all the choices is tried.
const MAX_PRODUCT: usize = 256;
const MAX_RELATED_PAIRS: usize = 24;
/// How many of a part's edges meet every choice, and how many meet the edges of the other parts.
const EDGES_BY_CHOICE: usize = 40;
const EDGES_BY_EDGE: usize = 4;
const MAX_EDGED_PARTS: usize = 12;
const MAX_EDGE_BYTES: usize = 2100;
const ENDS: &str = "start begin from min since after first low end to max until before last high \
    offset limit";

/// A part and what it can be; `None` leaves it out.
struct Factor<'a> {
    site: &'a Site<'a>,
    levels: Vec<Option<Value>>,
}

/// The level of each factor, where one is chosen.
type Row = Vec<Option<usize>>;

/// Variants of `plainest` that together hold every pair of enum, boolean and presence choices.
pub(super) fn of_choices(model: &Model, sites: &[Site<'_>], plainest: &Value) -> Vec<Value> {
    let factors = factors(model, sites);
    let choices = factors.iter().enumerate();
    let choices: Vec<_> =
        choices.flat_map(|(index, factor)| (0..factor.levels.len()).map(move |level| (index, level))).collect();
    let pairs = choices.iter().flat_map(|a| choices.iter().filter(|b| a.0 < b.0).map(move |b| [*a, *b]));
    let pairs: Vec<_> = pairs.collect();

    let mut rows: Vec<Row> = Vec::new();
    for pair in &pairs {
        let has_room = |row: &Row| pair.iter().all(|&(factor, level)| row[factor].is_none_or(|chosen| chosen == level));
        let shared = (pairs.len() > MAX_LONE_PAIRS).then(|| rows.iter().position(has_room)).flatten();
        let row = shared.unwrap_or_else(|| {
            rows.push(vec![None; factors.len()]);
            rows.len() - 1
        });
        pair.iter().for_each(|&(factor, level)| rows[row][factor] = Some(level));
    }

    let product = factors.iter().try_fold(1_usize, |product, factor| product.checked_mul(factor.levels.len()));
    rows.extend((0..product.filter(|product| *product <= MAX_PRODUCT).unwrap_or(0)).map(|number| {
        let digit = |rest: &mut usize, factor: &Factor<'_>| {
            let level = *rest % factor.levels.len();
            *rest /= factor.levels.len();
            Some(Some(level))
        };
        factors.iter().scan(number, digit).collect()
    }));
    rows.into_iter().map(|row| with_row(plainest, &factors, row)).collect()
}

/// Each part's edges under each level of each choice, as a divisor of 0 matters only when dividing.
pub(super) fn of_edge_and_choice(
    model: &Model,
    sites: &[Site<'_>],
    edges: &[Vec<Value>],
    plainest: &Value,
) -> Vec<Value> {
    let factors = factors(model, sites);
    let most_levels = factors.iter().map(|factor| factor.levels.len()).max().unwrap_or(0);
    let row = |step: usize| factors.iter().map(|factor| Some(step % factor.levels.len())).collect();
    let backgrounds: Vec<_> = (0..most_levels).map(|step| with_row(plainest, &factors, row(step))).collect();
    let by_part = edged(sites, edges, EDGES_BY_CHOICE).into_iter().map(|(site, edges)| {
        let all = edges.into_iter().flat_map(|edge| backgrounds.iter().map(move |background| (site, edge, background)));
        all.collect()
    });
    let value = |(site, edge, background): (&Site<'_>, &Value, &Value)| {
        let mut value = background.clone();
        site.set_in(&mut value, Some(edge.clone()));
        value
    };
    edit::in_turns(by_part).take(MAX_COMBINATIONS).map(value).collect()
}

/// Two parts at their first few edges at once, such as both empty or both at their maximum.
pub(super) fn of_edges(sites: &[Site<'_>], edges: &[Vec<Value>]) -> Vec<Value> {
    let (parts, mut ranked) = (edged(sites, edges, EDGES_BY_EDGE), Vec::new());
    for (index, (second, seconds)) in parts.iter().enumerate() {
        let is_apart = |first: &Site<'_>| !second.pointer.starts_with(&format!("{}/", first.pointer));
        for (first, firsts) in parts[..index].iter().filter(|(first, _)| is_apart(first)) {
            for (a, b) in (0..firsts.len()).flat_map(|a| (0..seconds.len()).map(move |b| (a, b))) {
                let mut value = first.with(Some(firsts[a].clone()));
                second.set_in(&mut value, Some(seconds[b].clone()));
                ranked.push((a.max(b), value));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, value)| value).collect()
}

/// The parts that are no choices, each with up to `count` of its smaller edges.
fn edged<'a>(sites: &'a [Site<'a>], edges: &'a [Vec<Value>], count: usize) -> Vec<(&'a Site<'a>, Vec<&'a Value>)> {
    let parts =
        sites.iter().zip(edges).filter(|(site, _)| site.depth() > 0 && !matches!(site.form.kind, Kind::Listed(_)));
    let small = |edges: &'a [Value]| edges.iter().filter(|edge| edge.to_string().len() <= MAX_EDGE_BYTES).take(count);
    parts.take(MAX_EDGED_PARTS).map(|(site, edges)| (site, small(edges).collect())).collect()
}

fn with_row(plainest: &Value, factors: &[Factor<'_>], row: Row) -> Value {
    let mut value = plainest.clone();
    for (factor, level) in factors.iter().zip(row) {
        if let Some(level) = level {
            factor.site.set_in(&mut value, factor.levels[level].clone());
        }
    }
    value
}

fn factors<'a>(model: &Model, sites: &'a [Site<'a>]) -> Vec<Factor<'a>> {
    sites.iter().filter_map(|site| factor(model, site)).take(MAX_FACTORS).collect()
}

fn factor<'a>(model: &Model, site: &'a Site<'a>) -> Option<Factor<'a>> {
    let listed = model.place(site.place).forms.iter().flat_map(|form| match &form.kind {
        Kind::Listed(values) => values.as_slice(),
        _ => &[],
    });
    let others = listed.filter(|value| *value != site.value());
    let present = [site.value()].into_iter().chain(others).take(MAX_LEVELS).cloned().map(Some);
    let absent = (site.standing == Standing::Optional).then_some(None);
    let levels: Vec<_> = present.chain(absent).collect();
    (levels.len() > 1).then_some(Factor { site, levels })
}

/// Two numbers or moments of one object, such as `start` and `end`: ascending, descending, equal.
pub(super) fn of_related(sites: &[Site<'_>]) -> Vec<Value> {
    let mut ordered: Vec<_> = sites.iter().filter_map(|site| Some((site, low_and_high(site)?))).collect();
    ordered.sort_by_key(|(site, _)| !words(&site.form.name).iter().any(|word| is_in(ENDS, word)));
    let pairs = ordered
        .iter()
        .enumerate()
        .flat_map(|(index, second)| ordered[..index].iter().map(move |first| (first, second)));
    let related = pairs.filter(|((first, [a, _]), (second, [b, _]))| {
        first.parent() == second.parent() && a.is_number() == b.is_number()
    });
    let values = related.take(MAX_RELATED_PAIRS).flat_map(|((first, firsts), (second, seconds))| {
        [(1, 0), (0, 1), (1, 1)].map(|(a, b)| {
            let mut value = first.with(Some(firsts[a].clone()));
            second.set_in(&mut value, Some(seconds[b].clone()));
            value
        })
    });
    values.collect()
}

fn low_and_high(site: &Site<'_>) -> Option<[Value; 2]> {
    match (&site.form.kind, site.form.role) {
        (_, role) if odd::is_pinned(role) => None,
        (Kind::Number(range), _) => {
            let low = range.ordinary(1.0)?;
            Some([low, range.ordinary(low + 9.0)?].map(number))
        }
        (Kind::Text(_), Role::Moment(earlier, later)) => Some([earlier.into(), later.into()]),
        _ => None,
    }
}
