//! The sizes and arguments with which a variant is launched.

use clscope_format::api::cl;
use clscope_format::problem::Code;
use clscope_model::capture::Original;
use clscope_model::{Problem, count_of};
use clscope_preprocess::evaluate;
use clscope_replay::{Launch, Setting, legal_sizes};

use super::Space;
use crate::change::{Change, Variant};
use crate::defines::scaled;
use crate::source::{EditKind, required_size};

/// AMD's driver takes groups of this size from a kernel that requires them, though it states a smaller limit.
const AMDS_LARGEST_GROUP: u64 = 1024;

impl Space<'_> {
    pub fn main_launch(&self, variant: &Variant) -> Option<Launch> {
        self.launch(variant, &self.job.captures[0].capture.original)
    }

    /// What a variant makes of a launch of the program's. `None` if it has no whole sizes, or breaks a condition.
    pub fn launch(&self, variant: &Variant, original: &Original) -> Option<Launch> {
        let mut launch = self.with_defines(variant, original)?;
        if self.has_edit(variant, EditKind::Swap) {
            launch.global.swap(0, 1);
            launch.local.iter_mut().for_each(|local| local.swap(0, 1));
        }
        // The program has its reasons for a launch with another local size.
        let is_like_main =
            original.local == self.own_launch().local && original.global.len() == self.own_launch().global.len();
        for change in variant.changes().iter().filter(|_| is_like_main) {
            match change {
                Change::Local { size: Some(size), keeps_groups } => {
                    let regrouped = launch.regrouped(size, *keeps_groups);
                    if regrouped.global.iter().zip(size).all(|(global, local)| global.is_multiple_of(*local)) {
                        launch = regrouped;
                    }
                }
                Change::Local { size: None, .. } => launch.local = None,
                Change::Global(global) => launch.global.clone_from(global),
                _ => {}
            }
        }
        Some(launch)
    }

    fn with_defines(&self, variant: &Variant, original: &Original) -> Option<Launch> {
        let defines = variant.changes().iter().filter_map(|change| match change {
            Change::Define { define, value, scaling } => {
                Some((self.macros[*define].factor(value).unwrap_or(1.0), &scaling[..]))
            }
            _ => None,
        });
        let defines = Vec::from_iter(defines);
        if defines.is_empty() {
            return Some(Launch::of(original));
        }
        let (mut launch, formulas) = (scaled(&Launch::of(original), defines)?, &self.job.formulas);
        let value = |formula: &String| self.evaluate(formula, variant, original);
        let sizes = |formulas: &Vec<String>| -> Option<Vec<u64>> {
            formulas.iter().map(|formula| value(formula)?.try_into().ok().filter(|&size| size > 0)).collect()
        };
        formulas.conditions.iter().all(|condition| value(condition).is_some_and(|holds| holds != 0)).then_some(())?;
        if let Some(local) = &formulas.local {
            launch.local = Some(sizes(local)?);
        }
        if let Some(global) = &formulas.global {
            launch.global = sizes(global)?;
            for (global, local) in launch.global.iter_mut().zip(launch.local.iter().flatten()) {
                *global = global.checked_next_multiple_of(*local)?;
            }
        }
        for (name, formula) in &formulas.arguments {
            launch.settings.push(self.setting(name, value(formula)?).ok()?);
        }
        Some(launch)
    }

    fn setting(&self, name: &str, value: i128) -> Result<(usize, Setting), Problem> {
        Setting::parse(name, &value.to_string(), self.reference.buffers.dispatch, &self.reference.parameters)
    }

    /// A macro's value in a variant.
    pub fn value_of<'b>(&'b self, wanted: usize, variant: &'b Variant) -> Option<&'b String> {
        let changed = variant.changes().iter().find_map(|change| match change {
            Change::Define { define, value, .. } if *define == wanted => Some(value),
            _ => None,
        });
        changed.or(self.macros[wanted].original.as_ref())
    }

    fn evaluate(&self, formula: &str, variant: &Variant, original: &Original) -> Option<i128> {
        let size = |name: &str, start: &str, sizes: &[u64]| {
            Some(sizes.get(name.strip_prefix(start)?.parse::<usize>().ok()?)?.to_string())
        };
        evaluate(formula, &|name| match self.macros.iter().position(|it| it.define.name == name) {
            Some(define) => self.value_of(define, variant).or(self.macros[define].define.values.first()).cloned(),
            None => size(name, "global", &original.global).or_else(|| size(name, "local", original.local.as_ref()?)),
        })
    }

    /// Refuses formulas that can never be worked out.
    pub(super) fn check_formulas(&self) -> Result<(), Problem> {
        let (formulas, original) = (&self.job.formulas, &self.job.captures[0].capture.original);
        let value = |formula: &String| {
            self.evaluate(formula, &Variant::default(), original).ok_or_else(|| {
                let fix = "Write an integer expression of C, in the names of --define, and global0 to local2 for the captured sizes.";
                Problem::error(Code::BadChange, format!("{formula:?} cannot be worked out."), fix)
            })
        };
        if let Some(sizes) =
            formulas.global.iter().chain(&formulas.local).find(|sizes| sizes.len() != original.global.len())
        {
            let message = format!(
                "{:?} should have {}, as the launch has.",
                sizes.join(","),
                count_of(original.global.len() as u64, "size")
            );
            Err(Problem::error(Code::BadChange, message, "Give one for each dimension, with commas between them."))?;
        }
        let all = formulas.global.iter().chain(&formulas.local).flatten().chain(&formulas.conditions);
        all.into_iter().try_for_each(|formula| value(formula).map(drop))?;
        formulas.arguments.iter().try_for_each(|(name, formula)| self.setting(name, value(formula)?).map(drop))
    }

    /// The group sizes that a variant could have in place of its own.
    pub fn other_group_sizes(&self, variant: &Variant, keeps_groups: bool) -> Vec<Vec<u64>> {
        let source = self.source.as_ref().map(|(source, _)| source).filter(|source| source.has_kernel());
        let is_fixed =
            self.required.as_ref().is_some_and(|size| source.and_then(|source| required_size(source, size)).is_none());
        let is_risky = self.is_blind && source.is_none_or(|source| source.knows_its_group());
        let Some(launch) = self
            .main_launch(&variant.without(|it| matches!(it, Change::Local { .. })))
            .filter(|_| !is_fixed && !is_risky)
        else {
            return Vec::new();
        };
        let mut sizes = legal_sizes(&launch, keeps_groups, self.reference.device());
        if source.is_none_or(|source| source.has_local_arrays()) {
            let limits = launch.local.as_ref();
            sizes.retain(|size| limits.is_none_or(|limits| size.iter().zip(limits).all(|(size, limit)| size <= limit)));
        }
        sizes
    }

    /// Whether the driver may be left to choose the group size.
    pub fn allows_any_group(&self) -> bool {
        self.required.is_none()
            && self.source.as_ref().is_some_and(|(source, _)| source.has_kernel() && !source.knows_its_group())
    }

    /// Whether a variant may be tried: it has a launch that the device could take, and any size that it requires is that of
    /// every launch in the trace.
    pub fn allows(&self, variant: &Variant) -> bool {
        let Some(Launch { local, .. }) = self.main_launch(variant) else { return false };
        let most =
            self.reference.device().number(cl::DEVICE_MAX_WORK_GROUP_SIZE).unwrap_or(u64::MAX).max(AMDS_LARGEST_GROUP);
        if local.iter().flatten().fold(1, |items: u64, &size| items.saturating_mul(size)) > most {
            return false;
        }
        let is_added = variant.changes().contains(&Change::RequiredSize);
        let can_be_added =
            self.required.is_none() && local.is_some() && self.source.as_ref().is_some_and(|it| it.0.has_kernel());
        let is_uniform =
            || self.job.usage.sizes.iter().all(|sizes| self.launch(variant, sizes).is_some_and(|it| it.local == local));
        (!is_added || can_be_added) && (!is_added && self.required.is_none() || is_uniform())
    }
}
