//! Finds the branch of a failed union that the sender meant.
//!
//! The validator blames the union as a whole, with the errors of every branch. Branches of another
//! JSON type are set aside first, then those whose discriminator differs, then those that lack
//! more of their members.

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};

/// An error, or several errors at one place of which mending any one would do.
#[derive(Clone)]
pub(crate) struct Fault<'a> {
    pub alternatives: Vec<&'a ValidationError<'a>>,
}

impl<'a> Fault<'a> {
    pub fn error(&self) -> &'a ValidationError<'a> {
        self.alternatives[0]
    }

    fn pointer(&self) -> &'a str {
        self.error().instance_path().as_str()
    }

    fn is_wrong_value_at(&self, pointer: &str) -> bool {
        self.pointer() == pointer
            && matches!(self.error().kind(), Kind::Type { .. } | Kind::Constant { .. } | Kind::Enum { .. })
    }

    fn missing_at(&self, pointer: &str) -> Option<&'a str> {
        match self.error().kind() {
            Kind::Required { property } if self.pointer() == pointer => property.as_str(),
            _ => None,
        }
    }

    /// Whether a direct member of the value at `parent` differs from a constant.
    fn is_tag_of(&self, parent: &str) -> bool {
        self.pointer().rsplit_once('/').is_some_and(|(above, _)| above == parent)
            && matches!(self.error().kind(), Kind::Constant { .. })
    }
}

type Branch<'a> = Vec<Fault<'a>>;

pub(crate) fn faults<'a>(error: &'a ValidationError<'a>) -> Vec<Fault<'a>> {
    if let Kind::AnyOf { context } | Kind::OneOfNotValid { context } = error.kind() {
        let branches = context.iter().map(|errors| errors.iter().flat_map(faults).collect());
        let meant = meant_branch(branches.collect(), error.instance_path().as_str());
        if !meant.is_empty() {
            return meant;
        }
    }
    vec![Fault { alternatives: vec![error] }]
}

fn meant_branch<'a>(mut branches: Vec<Branch<'a>>, at: &str) -> Branch<'a> {
    if let Some(fault) = set_aside(&mut branches, at) {
        return vec![fault];
    }
    if let Some(fault) = discriminator(&branches, at).and_then(|tag| set_aside(&mut branches, tag)) {
        return vec![fault];
    }

    let missing =
        |branch: &Branch<'a>| -> Vec<&'a str> { branch.iter().filter_map(|fault| fault.missing_at(at)).collect() };
    let distance = |branch: &Branch<'a>| (missing(branch).len(), branch.len());
    let nearest = branches.iter().map(distance).min();
    branches.retain(|branch| Some(distance(branch)) == nearest);
    let Some((first, rivals)) = branches.split_first() else { return Vec::new() };

    // Among equally near branches, a member that all of them lack is the fault for certain.
    let lacked_by_all = |name| rivals.iter().all(|rival| missing(rival).contains(&name));
    let mut meant = first.clone();
    if missing(first).into_iter().any(lacked_by_all) {
        meant.retain(|fault| fault.missing_at(at).is_none_or(lacked_by_all));
    } else if missing(first).len() == 1 {
        let others = rivals.iter().flatten().filter(|fault| fault.missing_at(at).is_some());
        if let Some(fault) = meant.iter_mut().find(|fault| fault.missing_at(at).is_some()) {
            fault.alternatives.extend(others.flat_map(|other| &other.alternatives));
        }
    }
    meant
}

/// The member that the most branches want to be another constant.
fn discriminator<'a>(branches: &[Branch<'a>], at: &str) -> Option<&'a str> {
    let mut counts = std::collections::BTreeMap::new();
    for fault in branches.iter().flatten().filter(|fault| fault.is_tag_of(at)) {
        *counts.entry(fault.pointer()).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(pointer, _)| pointer)
}

/// Drops the branches that refuse the value at `pointer`. If all do, that is the one fault.
fn set_aside<'a>(branches: &mut Vec<Branch<'a>>, pointer: &str) -> Option<Fault<'a>> {
    let mut alternatives = Vec::new();
    branches.retain(|branch| {
        let refusal = branch.iter().rfind(|fault| fault.is_wrong_value_at(pointer));
        alternatives.extend(refusal.iter().flat_map(|fault| &fault.alternatives));
        refusal.is_none()
    });
    (branches.is_empty() && !alternatives.is_empty()).then_some(Fault { alternatives })
}
