//! A figure together with how it was obtained, so that whatever shows the one has the other.

use std::borrow::Cow;

use serde::Serialize;

/// How a figure was obtained.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
#[serde(tag = "basis", rename_all = "lowercase")]
pub enum Basis {
    /// Counted or timed in full.
    Measured,
    /// Measured on a sample, which stands for the whole.
    Sampled,
    /// Worked out from a model, or extrapolated.
    Estimated {
        /// How far off the figure is, as a share of it, 19 times in 20. `None` where that is not known.
        error: Option<f64>,
    },
    Unknown {
        /// A sentence for the user.
        reason: Cow<'static, str>,
    },
}

impl Basis {
    /// An estimate whose error is not known.
    pub const ESTIMATED: Self = Self::Estimated { error: None };

    pub const fn unknown(reason: &'static str) -> Self {
        Self::Unknown { reason: Cow::Borrowed(reason) }
    }

    /// A figure that was obtained in this way. If the basis is unknown, the value is dropped.
    pub fn of<T>(self, value: T) -> Marked<T> {
        Marked { value: self.is_known().then_some(value), basis: self }
    }

    /// A figure that was obtained in this way if it is there, and is otherwise unknown for the reason given.
    pub fn of_optional<T>(self, value: Option<T>, reason: &'static str) -> Marked<T> {
        match value {
            Some(value) => self.of(value),
            None => Marked { value: None, basis: if self.is_known() { Self::unknown(reason) } else { self } },
        }
    }

    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Unknown { .. })
    }

    pub fn is_estimated(&self) -> bool {
        matches!(self, Self::Estimated { .. })
    }
}

/// A figure and its [`Basis`]. It has a value unless it is unknown.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Marked<T> {
    value: Option<T>,
    #[serde(flatten)]
    basis: Basis,
}

impl<T: Copy> Marked<T> {
    pub fn basis(&self) -> &Basis {
        &self.basis
    }

    /// The same figure in another unit, or as a share of something exact.
    pub fn map<U>(&self, convert: impl FnOnce(T) -> U) -> Marked<U> {
        Marked { value: self.value.map(convert), basis: self.basis.clone() }
    }

    /// The bare value, for sorting, thresholds and the lengths of bars. It is not for showing as a number.
    pub fn unmarked(&self) -> Option<T> {
        self.value
    }
}
