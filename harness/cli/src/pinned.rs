//! What became of a revision that a baseline or a snapshot holds.

use mcp_assay_reports::{Offer, Report, TargetError};
use mcp_assay_spec::Revision;

fn offers<'a>(report: &'a Report, target: &str) -> impl Iterator<Item = &'a Offer> {
    report.revisions.iter().filter(move |offer| offer.target == target)
}

/// Only a refusal shows that the server no longer speaks it.
pub fn refusal<'a>(report: &'a Report, target: &str, revision: Revision) -> Option<&'a Offer> {
    offers(report, target).find(|it| it.revision == revision.as_str() && !it.accepted && !it.unreached)
}

/// An error if we could not find out. An older revision is agreed on by offering the newest of its era.
pub fn unreached(report: &Report, target: &str, revision: Revision) -> Option<TargetError> {
    let stands_for_it = |offer: &&Offer| {
        offer.revision.parse().is_ok_and(|it: Revision| it >= revision && it.is_stateless() == revision.is_stateless())
    };
    let nearest = offers(report, target).filter(stands_for_it).min_by_key(|it| &it.revision)?;
    let message = format!("{revision} is on record, and could not be tested: {}", nearest.detail);
    nearest.unreached.then(|| TargetError { target: target.to_owned(), message })
}
