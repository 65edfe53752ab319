//! What neighbouring work-items do together: the addresses that they reach, and the ways that they branch.
//!
//! Some work-items of a few groups log the first values that they see at each site. A work-item's nth value is taken
//! to come at the same moment as its neighbours' nth, which is how a GPU would run them.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::plan::{Plan, SiteId};
use crate::rewrite::Prelude;

/// How many work-items are taken to reach memory together, and to run in step where the device does not say.
pub const WAVE: usize = 32;
const LANES: usize = 8 * WAVE;
const MOST_GROUPS: usize = 16;
const MOST_VALUES: usize = 32;
const MOST_WORDS: usize = 8 << 20;
/// The words before a slot's values: their number, and the bytes in an access.
const HEADER: usize = 2;
/// The largest access, in bytes. Anything larger is an array's name, and no access.
const LARGEST_ACCESS: u64 = 1024;

/// The layout of the buffer: groups, of lanes, of slots.
pub struct Log {
    /// The slot of each site that was reached.
    slots: Vec<Option<usize>>,
    slot_count: usize,
    groups: usize,
    values: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pattern {
    pub bytes: u64,
    pub stride: Option<i64>,
    pub line_use: f64,
    /// Cache lines that a wave touches at once.
    pub lines: f64,
    /// What each access brings in that its group had not touched, in whole sectors.
    pub new_bytes: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Votes {
    /// How often a wave went both ways.
    pub divergence: f64,
    /// For false and true, how many times as many lanes were held up as went that way.
    pub waste: [f64; 2],
}

#[derive(Default)]
pub struct Patterns {
    pub accesses: BTreeMap<SiteId, Pattern>,
    pub conditions: BTreeMap<SiteId, Votes>,
    /// How many work-items were taken to branch together.
    pub wave: Option<usize>,
}

/// How the device fetches memory, in bytes.
#[derive(Clone, Copy)]
pub struct Granules {
    pub line: u64,
    pub sector: u64,
}

/// One value from each lane of a wave that got so far.
type Moment = Vec<Option<u32>>;

impl Log {
    /// Lays out a log for the sites that were reached. `None` if there is nothing to log.
    pub fn new(plan: &Plan, counts: &[u64]) -> Option<Self> {
        let mut slot_count = 0;
        let slot = |&region: &usize| (counts[region] > 0).then(|| (slot_count, slot_count += 1).0);
        let slots = plan.sites.iter().map(slot).collect();
        let room = (MOST_WORDS / LANES).checked_div(slot_count)?;
        let values = (room / 4).saturating_sub(HEADER).clamp(2, MOST_VALUES);
        Some(Self { slots, slot_count, groups: (room / (values + HEADER)).clamp(1, MOST_GROUPS), values })
    }

    pub fn slot(&self, site: SiteId) -> Option<usize> {
        self.slots[site]
    }

    pub fn words(&self) -> usize {
        self.groups * LANES * self.slot_count * (HEADER + self.values)
    }

    /// The OpenCL C functions that write the log. The sampled groups lie evenly among all, one in each stretch, at
    /// scattered places in them.
    pub fn prelude(&self, unit: usize) -> Prelude {
        let Self { groups, values, .. } = self;
        let (slot_words, lane_words) = (HEADER + values, self.slot_count * (HEADER + values));
        let functions = format!(
            "__global uint *clscope_log{unit}(__global uint *buffer) {{
    size_t group = (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) + get_group_id(0);
    size_t lane = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
    size_t all = get_num_groups(0) * get_num_groups(1) * get_num_groups(2), stretch = all < {groups} ? 1 : all / {groups};
    size_t sample = group / stretch;
    if (lane >= {LANES} || sample >= {groups} || group % stretch != (sample + 1) * 40503 % stretch) return 0;
    return buffer + (sample * {LANES} + lane) * {lane_words};
}}
void clscope_note{unit}(clscope_state *state, uint slot, size_t value, size_t bytes) {{
    if (state->log == 0) return;
    __global uint *words = state->log + slot * {slot_words};
    if (words[0] < {values}) {{ words[1] = (uint)bytes; words[{HEADER} + words[0]++] = (uint)value; }}
}}
int clscope_branch{unit}(clscope_state *state, uint slot, int is_taken) {{
    clscope_note{unit}(state, slot, is_taken, 0);
    return is_taken;
}}
"
        );
        let setup = format!("clscope->log = clscope_log{unit}(clscope_buffer);");
        Prelude { members: "__global uint *log;".to_owned(), functions, setup }
    }

    fn slot_words<'a>(&self, words: &'a [u32], lane: usize, slot: usize) -> &'a [u32] {
        &words[(lane * self.slot_count + slot) * (HEADER + self.values)..][..HEADER + self.values]
    }

    /// The moments that a slot logged, each with its group, in waves of `width` lanes.
    fn moments(&self, words: &[u32], slot: usize, width: usize) -> Vec<(usize, Moment)> {
        let moment = |wave: usize, index: usize| {
            let value = |lane| {
                let slot = self.slot_words(words, wave * width + lane, slot);
                (index < slot[0] as usize).then(|| slot[HEADER + index])
            };
            (wave * width / LANES, (0..width).map(value).collect())
        };
        let of_wave = |wave| {
            (0..self.values)
                .map(move |index| moment(wave, index))
                .take_while(|(_, moment): &(_, Moment)| moment.iter().any(Option::is_some))
        };
        (0..self.groups * LANES / width).flat_map(of_wave).collect()
    }

    pub fn read(&self, words: &[u32], plan: &Plan, granules: Granules, wave: usize) -> Patterns {
        let (mut patterns, mut touched) = (Patterns { wave: Some(wave), ..Patterns::default() }, FxHashSet::default());
        for (site, slot) in plan.accesses.iter().filter_map(|access| access.site.zip(self.slots[access.site?])) {
            let bytes =
                (0..self.groups * LANES).map(|lane| self.slot_words(words, lane, slot)[1].into()).max().unwrap_or(0);
            if (1..=LARGEST_ACCESS).contains(&bytes) {
                patterns
                    .accesses
                    .insert(site, pattern(&self.moments(words, slot, WAVE), bytes, granules, &mut touched));
            }
        }
        let conditions = plan
            .branches
            .iter()
            .map(|branch| branch.site)
            .chain(plan.loops.iter().filter_map(|repeated| repeated.site));
        for site in conditions {
            patterns
                .conditions
                .extend(self.slots[site].and_then(|slot| Some((site, votes(&self.moments(words, slot, wave))?))));
        }
        patterns
    }
}

/// An access's pattern. `touched` holds the sectors that each group has reached so far.
fn pattern(
    moments: &[(usize, Moment)],
    bytes: u64,
    granules: Granules,
    touched: &mut FxHashSet<(usize, u64)>,
) -> Pattern {
    let (mut strides, mut accesses, mut used, mut lines, mut new) = (BTreeMap::<i64, u64>::new(), 0, 0, 0, 0);
    for (group, moment) in moments {
        for (before, after) in moment.windows(2).filter_map(|pair| pair[0].zip(pair[1])) {
            *strides.entry((after.wrapping_sub(before) as i32).into()).or_default() += 1;
        }
        let mut addresses: Vec<u64> = moment.iter().flatten().map(|&address| address.into()).collect();
        addresses.sort_unstable();
        accesses += addresses.len();
        let (mut end, mut next_line) = (0, 0);
        for address in addresses {
            let last = address + bytes - 1;
            used += last + 1 - address.max(end);
            lines += last / granules.line + 1 - (address / granules.line).max(next_line);
            (end, next_line) = (last + 1, last / granules.line + 1);
            new += (address / granules.sector..=last / granules.sector)
                .filter(|&sector| touched.insert((*group, sector)))
                .count();
        }
    }
    let pairs: u64 = strides.values().sum();
    Pattern {
        bytes,
        stride: strides.into_iter().find(|&(_, count)| count * 2 > pairs).map(|(stride, _)| stride),
        line_use: used as f64 / (lines * granules.line) as f64,
        lines: lines as f64 / moments.len() as f64,
        new_bytes: (new as u64 * granules.sector) as f64 / accesses as f64,
    }
}

fn votes(moments: &[(usize, Moment)]) -> Option<Votes> {
    let (mut split, mut went, mut held) = (0, [0; 2], [0; 2]);
    for (_, moment) in moments {
        let ways = [0, 1].map(|way| moment.iter().filter(|&&value| value == Some(way)).count());
        split += usize::from(!ways.contains(&0));
        for way in (0..2).filter(|&way| ways[way] > 0) {
            (went[way], held[way]) = (went[way] + ways[way], held[way] + ways[0] + ways[1]);
        }
    }
    let waste = [0, 1].map(|way| held[way].max(1) as f64 / went[way].max(1) as f64);
    (!moments.is_empty()).then(|| Votes { divergence: split as f64 / moments.len() as f64, waste })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_addresses(address: fn(u32) -> u32) -> Pattern {
        let moment = Vec::from_iter((0..32).map(|lane| Some(address(lane))));
        pattern(&[(0, moment.clone()), (0, moment)], 4, Granules { line: 128, sector: 32 }, &mut FxHashSet::default())
    }

    #[test]
    fn addresses_give_their_stride_and_their_use_of_lines() {
        let expected = |stride, line_use, lines, new_bytes| Pattern { bytes: 4, stride, line_use, lines, new_bytes };
        assert_eq!(of_addresses(|lane| 1024 + lane * 4), expected(Some(4), 1.0, 1.0, 2.0));
        assert_eq!(of_addresses(|lane| 8192 - lane * 128), expected(Some(-128), 1.0 / 32.0, 32.0, 16.0));
        assert_eq!(of_addresses(|_| 64), expected(Some(0), 1.0 / 32.0, 1.0, 0.5));
        assert_eq!(of_addresses(|lane| lane * lane * 128).stride, None);
    }

    #[test]
    fn a_lone_lane_holds_up_its_wave() {
        let (split, agreed) = ((0..WAVE).map(|lane| Some((lane == 0).into())).collect(), vec![Some(0); WAVE]);
        assert_eq!(votes(&[(0, split), (0, agreed)]), Some(Votes { divergence: 0.5, waste: [64.0 / 63.0, 32.0] }));
    }

    #[test]
    fn only_a_wave_that_is_wider_than_a_run_of_like_lanes_diverges() {
        let log = Log { slots: vec![Some(0)], slot_count: 1, groups: 1, values: 1 };
        let divergence = |run: usize, width| {
            let words = Vec::from_iter((0..LANES).flat_map(|lane| [1, 0, (lane / run % 2) as u32]));
            votes(&log.moments(&words, 0, width)).unwrap().divergence
        };
        assert_eq!(
            [16, 32, 64].map(|width| [16, 32].map(|run| divergence(run, width))),
            [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]]
        );
    }
}
