use std::fs;

use clscope_model::profile::{Fault, KernelLines, Line, SourceFile};
use clscope_nvidia::Evidence;
use clscope_nvidia::attribute::Attribution;
use clscope_nvidia::machine_lines::MachineLines;
use clscope_nvidia::ptx::Module;

use crate::{in_repository, ptx, recorded};

pub fn evidence(kernel: &str) -> Evidence {
    serde_json::from_slice(&recorded(&format!("{kernel}.json"))).unwrap()
}

pub fn with_attribution<T>(kernel: &str, work: impl FnOnce(&Attribution<'_>) -> T) -> T {
    let (ptx, source) =
        (ptx("known-split"), fs::read_to_string(in_repository("tests/programs/known-split.cl")).unwrap());
    work(&Attribution {
        module: &Module::parse(&ptx),
        machine: &MachineLines::read(&recorded(&format!("{kernel}.cubin"))).unwrap(),
        files: &[SourceFile::new("known-split.cl".to_owned(), source.into())],
        file_numbers: [(1, 0)].into(),
    })
}

fn attributed(kernel: &str, evidence: &Evidence) -> KernelLines {
    let mut lines = KernelLines { name: kernel.to_owned(), cycles: Some(1_000_000), ..KernelLines::default() };
    with_attribution(kernel, |attribution| attribution.fill(&evidence.samples, &evidence.counts, &mut lines));
    lines
}

fn line(kernel: &KernelLines, number: u32) -> &Line {
    kernel.lines.iter().find(|line| line.line == number).unwrap()
}

#[test]
fn loops_get_the_shares_that_they_take_alone() {
    let split = attributed("split", &evidence("split"));
    for (number, alone) in [(3, 0.746), (4, 0.254)] {
        let found = line(&split, number);
        assert!((found.own.share.unwrap() - alone).abs() < 0.03, "{found:?}");
        assert_eq!(found.own.cycles, Some((found.own.share.unwrap() * 1e6).round() as u64));
    }
    let whole: f64 = split.lines.iter().filter_map(|line| line.own.share).sum();
    assert!((whole - 1.0).abs() < 1e-9, "{whole}");

    // The plain share of samples would have been far off.
    assert!((line(&split, 4).own.samples as f64) < 0.15 * split.samples as f64);
}

#[test]
fn a_loop_whose_warps_are_seldom_seen_to_issue_keeps_its_share() {
    let mut evidence = evidence("split");
    let in_first_loop = evidence.counts.iter().map(|at| at.seen.instructions).max().unwrap();
    let offsets = evidence.counts.iter().filter(|at| at.seen.instructions == in_first_loop).map(|at| at.offset);
    let offsets = Vec::from_iter(offsets);
    for at in evidence.samples.iter_mut().filter(|at| offsets.contains(&at.offset)) {
        at.seen.entry("selected".to_owned()).and_modify(|samples| *samples /= 16);
    }
    let share = |evidence: &Evidence| line(&attributed("split", evidence), 3).own.share.unwrap();
    assert!((share(&evidence) - 0.746).abs() < 0.03, "{}", share(&evidence));
    assert!(share(&Evidence { counts: Vec::new(), ..evidence }) < 0.3);
}

#[test]
fn counts_reach_their_lines() {
    const WARPS: u64 = (1 << 22) / 32;
    let evidence = evidence("split");
    let split = attributed("split", &evidence);
    let hardware = |number| line(&split, number).hardware.as_ref().unwrap();
    let placed: u64 = split.lines.iter().filter_map(|line| line.hardware.as_ref()?.instructions).sum();
    assert_eq!(placed, evidence.counts.iter().map(|at| at.seen.instructions).sum::<u64>());
    assert!(hardware(3).instructions.unwrap() >= 6000 * WARPS && hardware(3).active_lanes == Some(32.0));
    assert_eq!([hardware(5).sectors, hardware(5).ideal_sectors], [Some(4 * WARPS); 2]);
}

#[test]
fn only_lanes_that_idle_count_as_divergence() {
    let divergence = |evidence: &Evidence| {
        let avoidable = attributed("split", evidence).avoidable.into_iter();
        Vec::from_iter(avoidable.filter(|line| line.fault == Fault::Divergence).map(|line| (line.line, line.share)))
    };
    let mut evidence = evidence("split");
    assert_eq!(divergence(&evidence), []);

    let in_first_loop = evidence.counts.iter().map(|at| at.seen.lanes).max().unwrap();
    evidence.counts.iter_mut().filter(|at| at.seen.lanes == in_first_loop).for_each(|at| at.seen.lanes /= 2);
    let found = divergence(&evidence);
    assert!(matches!(found[..], [(3, 0.35..0.39)]), "{found:?}");
}

#[test]
fn a_wait_is_shown_on_its_load_even_without_counts() {
    let stride = attributed("stride", &Evidence { counts: Vec::new(), ..evidence("stride") });
    let [coalesced, strided, waiter] = [15, 16, 17].map(|number| line(&stride, number).hardware.as_ref().unwrap());
    assert_eq!((&*waiter.stalls[0].reason, waiter.waits_for[0].line), ("long_scoreboard", 16));
    assert!(strided.load_wait_share > 0.75 && coalesced.load_wait_share < 0.05, "{strided:?} {coalesced:?}");
    assert_eq!(strided.instructions, None);
}

#[test]
fn another_kernels_samples_are_left_out() {
    let mut mixed = evidence("split");
    mixed.samples.extend(evidence("stride").samples);
    let shares = |evidence| Vec::from_iter(attributed("split", evidence).lines.iter().map(|line| line.own.share));
    assert_eq!(shares(&mixed), shares(&evidence("split")));
}

#[test]
fn a_cut_cubin_has_no_lines() {
    let cubin = recorded("stride.cubin");
    assert!((0..cubin.len() / 2).step_by(7).all(|length| MachineLines::read(&cubin[..length]).is_none()));
}
