//! Each change in words: what it is, what it assumes, and what the host's code must do for it.

use clscope_model::count_of;
use clscope_replay::{Launch, Setting};

use super::Space;
use crate::change::{Change, Variant};
use crate::outcome::Kept;
use crate::source::{Edit, EditKind};

fn sizes(sizes: Option<&Vec<u64>>) -> String {
    sizes.map_or("NULL".to_owned(), |sizes| Vec::from_iter(sizes.iter().map(u64::to_string)).join("×"))
}

impl Space<'_> {
    pub fn kind_of(&self, change: &Change) -> &'static str {
        match change {
            Change::Define { .. } => "define",
            Change::Option { .. } => "option",
            Change::Local { .. } | Change::Global(_) => "local-size",
            Change::RequiredSize => "required-size",
            Change::Edit { edit, .. } => match self.edits[*edit].kind {
                EditKind::Swap => "swap-dimensions",
                EditKind::Power => "pow",
                EditKind::Floats => "floats",
                EditKind::Qualifiers => "restrict",
                EditKind::Constant => "constant",
                EditKind::Native => "native",
                EditKind::Unroll => "unroll",
            },
        }
    }

    /// One of a variant's changes, as yet without its gain.
    pub fn describe(&self, change: &Change, variant: &Variant) -> Kept {
        let (mut lines, mut assumes, mut host) = (Vec::new(), Vec::new(), Vec::new());
        let text = match change {
            Change::Define { define, value, .. } => {
                let (name, found) = (&self.macros[*define].define.name, &self.macros[*define]);
                match found.bytes.as_ref().zip(self.source.as_ref()) {
                    Some((bytes, (source, _))) => lines.push(source.line_of(bytes.start)),
                    None => host.push(format!("Build with -D{name}={value}.")),
                }
                assumes.push(format!("Nothing else in the program depends on {name}."));
                format!("{name} = {value}, not {}", found.original.as_deref().unwrap_or("undefined"))
            }
            Change::Edit { edit, form } => {
                let edit = &self.edits[*edit];
                lines.extend(edit.lines.iter().take(if edit.kind == EditKind::Unroll { 1 } else { usize::MAX }));
                assumes.extend(self.assumption(edit));
                assumes
                    .extend(edit.is_shared.then(|| "Other kernels use this code too, and were not tried.".to_owned()));
                edit.forms[*form].0.clone()
            }
            Change::Option { option, form } => {
                let option = &self.options[*option];
                let text = match option.forms[*form] {
                    "" => format!("without {}", option.replaces.unwrap_or_default()),
                    added => format!("with {added}"),
                };
                host.push(format!("Build {text}."));
                assumes.push("The option suits the program's other kernels, which were not tried.".into());
                assumes.extend(
                    option
                        .changes_rounding
                        .then(|| "No other data has NaNs, infinities or tiny numbers that matter.".into()),
                );
                format!("build {text}")
            }
            Change::Local { size, .. } => {
                assumes.extend((!self.allows_any_group()).then(|| {
                    "The kernel, which works with its group, is right at this size on other data too.".into()
                }));
                size.as_ref().map_or("let the driver choose the local size".into(), |size| {
                    format!("local size {}", sizes(Some(size)))
                })
            }
            Change::Global(global) => format!("global size {}", sizes(Some(global))),
            Change::RequiredSize => {
                assumes.push("Every launch has this local size. Any other will fail.".into());
                format!(
                    "require the local size {}",
                    sizes(self.main_launch(variant).and_then(|launch| launch.local).as_ref())
                )
            }
        };
        host.extend(self.launch_change(change, variant));
        let joined = |sentences: Vec<String>| (!sentences.is_empty()).then(|| sentences.join(" "));
        let kind = self.kind_of(change).to_owned();
        Kept { kind, text, lines, gain: None, changes_output: None, assumes: joined(assumes), host: joined(host) }
    }

    fn assumption(&self, edit: &Edit) -> Option<String> {
        Some(match edit.kind {
            EditKind::Qualifiers => {
                format!(
                    "No two of the buffers overlap. That is proven only for {}.",
                    count_of(self.job.captures.len() as u64, "capture")
                )
            }
            EditKind::Constant => format!(
                "{} in every run, as it was in {}. If it can change, set the constant with a -D option.",
                edit.subject,
                count_of(self.job.usage.launches, "recorded launch")
            ),
            EditKind::Native if edit.subject.starts_with("pow") => {
                "The base is never negative, and other devices are as precise.".into()
            }
            EditKind::Native => {
                "Other data and other devices are as precise: no standard says how precise this is.".into()
            }
            _ => return None,
        })
    }

    /// The launch's new sizes are given once, with the last change that alters them.
    fn launch_change(&self, change: &Change, variant: &Variant) -> Option<String> {
        let (old, new) = (self.own_launch(), self.main_launch(variant)?);
        if matches!(change, Change::Edit { edit, .. } if self.edits[*edit].kind == EditKind::Swap) {
            let is_square = |sizes: &Vec<u64>| sizes[0] == sizes[1];
            let are_square =
                self.job.usage.sizes.iter().all(|it| is_square(&it.global) && it.local.as_ref().is_none_or(is_square));
            return (!are_square)
                .then(|| "Swap the first two global sizes, and the first two local ones, in every launch.".into());
        }
        let sets_sizes = |change: &&Change| matches!(change, Change::Define { .. } | Change::Local { .. });
        (variant.changes().iter().rfind(sets_sizes) == Some(change)).then_some(())?;
        let Launch { global, local, settings } = &new;
        let mut parts =
            Vec::from_iter((*global != old.global).then(|| format!("the global size {}", sizes(Some(global)))));
        parts.extend((*local != old.local).then(|| format!("the local size {}", sizes(local.as_ref()))));
        let name = |index: usize| {
            self.reference.parameters[index].as_ref().map_or(format!("argument {index}"), |it| it.name.clone())
        };
        for (index, argument) in self.reference.buffers.dispatch.arguments.iter().enumerate() {
            let scale = new.local_scale(&self.job.captures[0].capture.original);
            parts.extend(match (settings.iter().find(|(set, _)| *set == index), argument) {
                (Some((_, Setting::LocalBytes(bytes))), _) => Some(format!("{bytes} bytes for {}", name(index))),
                (Some((_, Setting::Value(bytes))), _) => {
                    let literal = self.reference.parameters[index].as_ref().and_then(|it| it.literal(bytes));
                    Some(format!("{} for {}", literal.unwrap_or("its formula's value".into()), name(index)))
                }
                (None, clscope_format::capture::Argument::Size(bytes)) if scale > 1 => {
                    Some(format!("{} bytes for {}", bytes * scale, name(index)))
                }
                _ => None,
            });
        }
        let others = match self
            .job
            .usage
            .sizes
            .iter()
            .filter(|it| self.launch(variant, it).is_none_or(|it| it.local != *local))
            .count()
        {
            0 => String::new(),
            count => {
                format!(" That local size is not for {} of the kernel's.", count_of(count as u64, "other launch size"))
            }
        };
        let old = format!("{} / {}", sizes(Some(&old.global)), sizes(old.local.as_ref()));
        (!parts.is_empty()).then(|| format!("In place of {old}, launch with {}.{others}", parts.join(", and ")))
    }
}
