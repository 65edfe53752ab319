use std::cmp::Reverse;

use clscope_model::{Call, Run};

use super::{add, entry};
use crate::report::rows::BuildRow;

#[derive(Default)]
pub struct Builds(Vec<(u64, Option<u64>)>);

impl Builds {
    #[inline]
    pub fn call(&mut self, call: &Call<'_>) {
        if let Some(build) = call.compiled_build() {
            let (count, total_ns) = entry(&mut self.0, build);
            *count += u64::from(call.build.is_some());
            add(total_ns, call.duration_ns());
        }
    }

    pub fn rows(self, run: &Run) -> Vec<BuildRow> {
        let mut rows: Vec<_> = std::iter::zip(&run.builds, self.0)
            .map(|(build, (count, total_ns))| BuildRow {
                build: build.id.clone(),
                origin: build.origin,
                options: build.options.clone(),
                count,
                total_ns,
                failed: build.failed,
                kernels: Vec::new(),
                variant: None,
            })
            .collect();
        for (id, kernel) in run.kernels.iter().enumerate() {
            if let Some(row) = kernel.build.and_then(|build| rows.get_mut(build)) {
                row.kernels.push(kernel.name.clone());
                row.variant = row.variant.take().or_else(|| run.variants.get(&id).cloned());
            }
        }
        let mut builds = run.builds.iter();
        rows.retain(|_| builds.next().is_some_and(|build| !build.is_remembered));
        rows.sort_by_key(|row| Reverse(row.total_ns));
        rows
    }
}
