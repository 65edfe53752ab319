//! Kernels' names in little room. Those from C++ are long, and may differ only in the middle.

use clscope_model::kernel_name::readable;

/// The room for a name in running text.
pub(super) const IN_TEXT: usize = 60;

pub fn listed(kernels: &[impl AsRef<str>]) -> String {
    Vec::from_iter(kernels.iter().map(|name| readable(name.as_ref()))).join(", ")
}

/// A name in either spelling, readable and short enough for running text.
pub fn brief(name: &str) -> String {
    abbreviated(&[&readable(name)], IN_TEXT).concat()
}

/// The names in at most `room` characters each. A long one keeps its start and its end, or if another has the same, its
/// start and the part where they differ.
pub(super) fn abbreviated(names: &[&str], room: usize) -> Vec<String> {
    let (names, head) = (Vec::from_iter(names.iter().map(|name| Vec::from_iter(name.chars()))), room / 3);
    // Shows the head, and as much as fits from `from` on.
    let showing = |name: &[char], from: usize| {
        let rest = room.saturating_sub(head + 1);
        let shown = match name.len().saturating_sub(rest) {
            _ if name.len() <= room => name.to_vec(),
            tail if from >= tail => [&name[..head], &['…'], &name[tail..]].concat(),
            _ if from <= head + 1 => [&name[..room.saturating_sub(1)], &['…']].concat(),
            _ => [&name[..head], &['…'], &name[from..from + rest.saturating_sub(1)], &['…']].concat(),
        };
        String::from_iter(shown)
    };
    let ends = Vec::from_iter(names.iter().map(|name| showing(name, usize::MAX)));
    let abbreviate = |(name, own): (&Vec<char>, &String)| {
        let alike = names.iter().zip(&ends).filter(|&(other, theirs)| theirs == own && other != name);
        let shared = alike.map(|(other, _)| name.iter().zip(other).take_while(|(a, b)| a == b).count()).max();
        shared.map_or_else(|| own.clone(), |shared| showing(name, shared.saturating_sub(head)))
    };
    names.iter().zip(&ends).map(|it| if it.0.len() <= room { it.1.clone() } else { abbreviate(it) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_what_tells_them_apart() {
        let name = |stage| format!("app::{0}Stage{stage}::{0}Tile", "detail::".repeat(4));
        let names = [&*name('A'), &name('B'), &name('B'), "app::detail::detail::Merge<float>", "blur"];
        let expected = ["app::det…l::StageA::det…", "app::det…l::StageB::det…", "app::det…l::StageB::det…"];
        assert_eq!(abbreviated(&names, 24), [&expected[..], &["app::det…l::Merge<float>", "blur"]].concat());
        (2..60).for_each(|room| assert!(abbreviated(&names, room).iter().all(|name| name.chars().count() <= room)));
    }
}
