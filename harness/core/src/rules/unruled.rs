//! The requirements that have no rule, each with the reason.

use mcp_assay_spec::{Revision, UNRULED_REQUIREMENTS};

use super::Revisions;

pub struct Unruled {
    pub id: &'static str,
    pub level: &'static str,
    pub revisions: Revisions,
    source: &'static str,
    pub requirement: &'static str,
    pub reason: &'static str,
}

impl Unruled {
    pub fn spec_link(&self) -> String {
        self.revisions.link(self.source, self.revisions.last)
    }
}

pub fn unruled() -> impl Iterator<Item = Unruled> {
    UNRULED_REQUIREMENTS.lines().skip(1).map(|line| {
        let cells: Vec<_> = line.split('\t').collect();
        let [id, level, first, last, source, requirement, reason] = cells[..] else { panic!("a short row: {line}") };
        let revision = |text: &str| text.parse::<Revision>().expect("the table names known revisions");
        let revisions = Revisions { first: revision(first), last: revision(last) };
        Unruled { id, level, revisions, source, requirement, reason }
    })
}
