//! Compares two schemas by the values that they accept.

use jsonschema::canonical::{CanonicalSchema, Containment};

use super::{Compiled, MAX_BRANCHES_TO_SOLVE, MAX_SUBSCHEMAS_TO_SOLVE, UserSchema};

impl UserSchema {
    /// Whether this accepts every value that `other` does; `None` if we cannot tell.
    pub fn covers(&self, other: &Self) -> Option<bool> {
        match self.canonical()?.covers(&other.canonical()?).ok()? {
            Containment::Yes => Some(true),
            Containment::No => Some(false),
            Containment::Unknown(_) => None,
        }
    }

    /// `None` for a schema that is too large to solve.
    pub(crate) fn canonical(&self) -> Option<CanonicalSchema> {
        let Compiled { draft, graph, .. } = self.compiled().ok()?;
        let edges = graph.nodes.iter().flat_map(|node| &node.edges);
        let branches = edges.filter(|edge| edge.stays_in_place()).count();
        if graph.nodes.len() > MAX_SUBSCHEMAS_TO_SOLVE || branches > MAX_BRANCHES_TO_SOLVE {
            return None;
        }
        let options = jsonschema::canonical::options().offline().with_draft(*draft);
        options.should_validate_formats(false).canonicalize(self.raw()).ok()
    }
}
