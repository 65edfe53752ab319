//! A launch's sizes and arguments, where they may differ from the captured ones.

use clscope_format::api::cl;
use clscope_model::capture::Original;
use serde::{Deserialize, Serialize};

use crate::device::sizes;
use crate::{ReplayDevice, Setting};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub global: Vec<u64>,
    /// `None` leaves the choice to the driver.
    pub local: Option<Vec<u64>>,
    /// The arguments that differ, by their numbers.
    pub settings: Vec<(usize, Setting)>,
}

impl Launch {
    pub fn of(original: &Original) -> Self {
        Self { global: original.global.clone(), local: original.local.clone(), settings: Vec::new() }
    }

    /// The same in groups of another size. With `keeps_groups`, there are as many of them as before.
    pub fn regrouped(&self, local: &[u64], keeps_groups: bool) -> Self {
        let mut global = self.global.clone();
        for ((global, old), new) in
            global.iter_mut().zip(self.local.iter().flatten()).zip(local).filter(|_| keeps_groups)
        {
            *global = global.div_ceil((*old).max(1)).saturating_mul(*new);
        }
        Self { global, local: Some(local.to_vec()), settings: self.settings.clone() }
    }

    /// How many times the `__local` arguments grow: programs size them by the group.
    pub fn local_scale(&self, original: &Original) -> u64 {
        let items =
            |local: &Option<Vec<u64>>| local.as_ref().map(|local| local.iter().copied().fold(1, u64::saturating_mul));
        items(&self.local).zip(items(&original.local)).map_or(1, |(now, before)| now.div_ceil(before.max(1))).max(1)
    }
}

/// Whether each group has a job of its own, such as a bin of a histogram, so that the global size must follow the local
/// one. `matches` says whether a launch gives the right output.
///
/// Launches with fewer work-items come first, since one with too many may write outside its buffers.
pub fn keeps_groups<E>(launch: &Launch, mut matches: impl FnMut(Launch) -> Result<bool, E>) -> Result<bool, E> {
    let Some(local) = &launch.local else { return Ok(false) };
    let Some((widest, &size)) = local.iter().enumerate().rev().max_by_key(|&(_, size)| size) else { return Ok(false) };
    let resized = |size| [&local[..widest], &[size], &local[widest + 1..]].concat();
    if size < 2 {
        let is_free = launch.global[widest].is_multiple_of(2) && matches(launch.regrouped(&resized(2), false))?;
        return Ok(!is_free
            && launch.global[widest].is_multiple_of(2)
            && matches(launch.regrouped(&resized(2), true))?);
    }
    // Half the work-items also do where the rest happen to be idle, and then half the groups do too.
    let mut fewer_groups = launch.clone();
    fewer_groups.global[widest] = (launch.global[widest] / size / 2) * size;
    Ok(matches(launch.regrouped(&resized(size / 2), true))?
        && (fewer_groups.global[widest] == 0 || !matches(fewer_groups)?))
}

/// The group sizes that a launch can have on a device. The kernel's own limit is not asked, since NVIDIA's driver always
/// gives 256. A launch tells.
pub fn legal_sizes(launch: &Launch, keeps_groups: bool, device: &ReplayDevice) -> Vec<Vec<u64>> {
    const ANY_POWER_OF_TWO: u64 = 1 << 20;
    let most = device.number(cl::DEVICE_MAX_WORK_GROUP_SIZE).unwrap_or(1);
    let widened = |&size| if size > 1 || launch.global.len() == 1 { ANY_POWER_OF_TWO } else { 1 };
    let global = launch.local.as_ref().filter(|_| keeps_groups).map(|local| Vec::from_iter(local.iter().map(widened)));
    dividing(global.as_ref().unwrap_or(&launch.global), &sizes(&device.bytes(cl::DEVICE_MAX_WORK_ITEM_SIZES)), most)
}

fn dividing(global: &[u64], limits: &[u64], most_items: u64) -> Vec<Vec<u64>> {
    global.iter().zip(limits).fold(vec![Vec::new()], |sizes: Vec<Vec<u64>>, (&global, &limit)| {
        let extend = |outer: Vec<u64>| {
            let room = most_items / outer.iter().product::<u64>();
            (1..=limit.min(room))
                .filter(move |&size| global.is_multiple_of(size))
                .map(move |size| [&outer[..], &[size]].concat())
        };
        sizes.into_iter().flat_map(extend).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_legal_size_divides_the_global_one_and_fits_the_device() {
        assert_eq!(dividing(&[6, 4], &[4, 4, 4], 6), [[1, 1], [1, 2], [1, 4], [2, 1], [2, 2], [3, 1], [3, 2]]);
    }

    #[test]
    fn only_a_kernel_that_needs_each_group_but_not_each_item_keeps_its_groups() {
        let keeps = |size: u64, is_right: fn(u64, u64) -> bool| {
            let launch = Launch { global: vec![10 * size], local: Some(vec![size]), settings: Vec::new() };
            keeps_groups(&launch, |it| Ok::<_, ()>(is_right(it.global[0], it.global[0] / it.local.unwrap()[0])))
                .unwrap()
        };
        assert!(keeps(8, |_, groups| groups >= 10) && keeps(1, |_, groups| groups >= 10));
        assert!(
            !keeps(8, |items, _| items >= 80) && !keeps(8, |items, _| items >= 30) && !keeps(1, |items, _| items >= 10)
        );
    }
}
