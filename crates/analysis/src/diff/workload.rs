//! What a kernel was asked to do, as far as a trace shows it. Its buffers' contents are not in it.

use std::collections::{BTreeMap, BTreeSet};

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::{Device, Shape};

/// Only the least so many shapes are kept, since some programs launch with another every time.
const SHAPES_KEPT: usize = 64;
/// No driver has this many arguments, and a damaged log could name any number.
const ARGUMENTS_KEPT: u64 = 256;

#[derive(Clone, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct Workload {
    /// The driver's version, and the compute units that it gave the kernel.
    device: (Option<String>, Option<u64>),
    shapes: BTreeSet<Shape>,
    /// By index, the least and the greatest value.
    arguments: BTreeMap<u64, (u64, u64)>,
}

impl Workload {
    #[inline]
    pub fn add_shape(&mut self, shape: Shape) {
        if self.shapes.insert(shape) && self.shapes.len() > SHAPES_KEPT {
            self.shapes.pop_last();
        }
    }

    #[inline]
    pub fn add_argument(&mut self, index: u64, value: u64) {
        if index < ARGUMENTS_KEPT {
            let (least, most) = self.arguments.entry(index).or_insert((value, value));
            (*least, *most) = (value.min(*least), value.max(*most));
        }
    }

    /// Only those that both have count, since an imported file has none.
    pub fn has_other_arguments(&self, other: &Self) -> bool {
        self.arguments.iter().any(|(index, own)| other.arguments.get(index).is_some_and(|other| other != own))
    }

    pub fn merge(&mut self, other: &Self, device: &Device) {
        self.device = (device.driver.clone(), device.compute_units);
        other.shapes.iter().for_each(|&shape| self.add_shape(shape));
        for (&index, &(least, most)) in &other.arguments {
            [least, most].into_iter().for_each(|value| self.add_argument(index, value));
        }
    }
}
