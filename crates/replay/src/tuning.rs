//! Tries work-group sizes, and keeps those that give the same output.

use std::cmp::Reverse;

use cl3::kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE;
use clscope_format::api::cl;
use clscope_model::Problem;
use serde::{Deserialize, Serialize};

use crate::device::sizes;
use crate::{Reference, Rigour, TrialError, Variant};

/// The most sizes that are tried. CPU runtimes compile the kernel anew for each.
const MOST_TRIED: usize = 48;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tuning {
    /// How many sizes divide the global size and suit the device.
    pub legal: usize,
    pub tried: Vec<Tried>,
    /// The fastest size whose output does not differ.
    pub best: Option<Vec<u64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tried {
    pub local: Vec<u64>,
    pub median_ns: Option<u64>,
    pub output_matches: Option<bool>,
    /// Why this size has no time.
    pub failure: Option<String>,
}

impl Tuning {
    /// Tries the sizes that remain. A size may take the process down, so `tell` is first given it as failed.
    pub(crate) fn proceed(
        &mut self,
        variant: Variant<'_>,
        reference: &mut Reference<'_>,
        tell: &mut dyn FnMut(&Self),
    ) -> Result<(), Problem> {
        let (device, original) = (variant.buffers.device, &reference.replayable.capture.original);
        let required = variant.kernel.work_group_info(CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
        let legal = match required.get(..original.global.len()).filter(|required| !required.contains(&0)) {
            Some(required) => vec![required.to_vec()],
            // Not the kernel's own limit, which NVIDIA's driver always gives as 256. A launch tells.
            None => {
                let most = device.number(cl::DEVICE_MAX_WORK_GROUP_SIZE).unwrap_or(1);
                legal_sizes(&original.global, &sizes(&device.bytes(cl::DEVICE_MAX_WORK_ITEM_SIZES)), most)
            }
        };
        self.legal = legal.len();
        for local in likeliest(legal).into_iter().skip(self.tried.len()) {
            let untimed = |failure: &str| Tried {
                local: local.clone(),
                median_ns: None,
                output_matches: None,
                failure: Some(failure.into()),
            };
            self.tried.push(untimed("crashed or hung"));
            tell(self);
            self.tried.pop();
            self.tried.push(
                match reference.evaluate(Variant { local: Some(&local), rigour: Rigour::Screening, ..variant }) {
                    Ok(trial) => Tried {
                        local,
                        median_ns: Some(trial.timing.median_ns),
                        output_matches: trial.output_matches,
                        failure: None,
                    },
                    Err(TrialError::SizeRefused(_)) => untimed("refused by the driver"),
                    Err(TrialError::Failed(problem)) => return Err(problem),
                },
            );
        }
        let sound = self.tried.iter().filter(|tried| tried.median_ns.is_some() && tried.output_matches != Some(false));
        self.best = sound.min_by_key(|tried| tried.median_ns).map(|tried| tried.local.clone());
        Ok(())
    }
}

fn legal_sizes(global: &[u64], limits: &[u64], most_items: u64) -> Vec<Vec<u64>> {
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

/// The sizes most worth trying: whole waves first, then sizes near 256, and wide before tall.
fn likeliest(mut sizes: Vec<Vec<u64>>) -> Vec<Vec<u64>> {
    sizes.sort_by_key(|size| {
        let items: u64 = size.iter().product();
        (!items.is_multiple_of(32), items.ilog2().abs_diff(8), Reverse(size.clone()))
    });
    sizes.truncate(MOST_TRIED);
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_legal_size_divides_the_global_one_and_fits_the_device() {
        assert_eq!(legal_sizes(&[6, 4], &[4, 4, 4], 6), [[1, 1], [1, 2], [1, 4], [2, 1], [2, 2], [3, 1], [3, 2]]);
        assert_eq!(likeliest(legal_sizes(&[1 << 20], &[1024], 1024))[..3], [[256], [512], [128]]);
    }
}
