//! The changes that make up a variant.

use serde::{Deserialize, Serialize};

use crate::defines::Scaling;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Change {
    /// One of the user's macros, by its number, with what it does to the sizes in each dimension.
    Define {
        define: usize,
        value: String,
        scaling: Vec<Scaling>,
    },
    /// One of the space's edits of the source, in one of its forms.
    Edit {
        edit: usize,
        form: usize,
    },
    /// One of the space's changes to the build options, in one of its forms.
    Option {
        option: usize,
        form: usize,
    },
    /// The group size; `None` for the driver's choice.
    Local {
        size: Option<Vec<u64>>,
        keeps_groups: bool,
    },
    /// Another global size. It only serves to find out what the kernel needs.
    Global(Vec<u64>),
    RequiredSize,
}

impl Change {
    /// Whether the two set the same thing.
    pub fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Define { define: a, .. }, Self::Define { define: b, .. })
            | (Self::Edit { edit: a, .. }, Self::Edit { edit: b, .. })
            | (Self::Option { option: a, .. }, Self::Option { option: b, .. }) => a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// A set of changes, in order. The empty one is the unedited kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Variant(Vec<Change>);

impl Variant {
    pub fn changes(&self) -> &[Change] {
        &self.0
    }

    pub fn with(&self, added: &[Change]) -> Self {
        let mut changes = self.without(|old| added.iter().any(|new| new.excludes(old))).0;
        changes.extend_from_slice(added);
        changes.sort();
        Self(changes)
    }

    pub fn without(&self, is_dropped: impl Fn(&Change) -> bool) -> Self {
        Self(self.0.iter().filter(|change| !is_dropped(change)).cloned().collect())
    }
}
