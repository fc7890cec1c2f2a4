//! Combinations of two parts: every pair of choices, and related values in either order.

use serde_json::Value;

use super::{
    edit::{Site, Standing},
    form::{Kind, number},
    model::Model,
    odd,
    role::{Role, is_in, words},
};

const MAX_FACTORS: usize = 32;
const MAX_LEVELS: usize = 12;
/// Up to here each pair gets a value of its own, so that a third choice cannot mask it.
const MAX_LONE_PAIRS: usize = 400;
const MAX_RELATED_PAIRS: usize = 24;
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
    let factors: Vec<_> = sites.iter().filter_map(|site| factor(model, site)).take(MAX_FACTORS).collect();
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

    let value = |row: Row| {
        let mut value = plainest.clone();
        for (factor, level) in factors.iter().zip(row) {
            if let Some(level) = level {
                factor.site.set_in(&mut value, factor.levels[level].clone());
            }
        }
        value
    };
    rows.into_iter().map(value).collect()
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
