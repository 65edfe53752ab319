use std::cmp::Reverse;

use borsh::{BorshDeserialize, BorshSerialize};
use clscope_model::Run;
use serde::Serialize;

use super::Rule;
use crate::place::{Place, Tally};
use crate::summary::KernelRow;

const OTHER_PLACES_KEPT: usize = 8;

#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Finding {
    pub rule: Rule,
    pub message: String,
    /// The number of calls, commands or objects concerned.
    pub count: u64,
    /// The estimated saving from this fix alone. `None` where the trace gives no ground for one.
    pub saving_ns: Option<u64>,
    pub evidence: Vec<Evidence>,
    /// Where most of the cost is.
    pub place: Place,
    pub other_places: Vec<Place>,
    pub fix: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS))]
pub struct Evidence {
    pub what: String,
    #[serde(flatten)]
    pub figure: Figure,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "ts", derive(ts_rs::TS), ts(rename = "EvidenceValue"))]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Count(u64),
    Ns(u64),
    Bytes(u64),
    Share(f64),
    BytesPerSecond(f64),
}

impl Finding {
    pub fn new(rule: Rule, count: u64, message: impl Into<String>, fix: impl Into<String>) -> Self {
        let (message, fix, place) = (message.into(), fix.into(), Place::default());
        Self { rule, message, count, saving_ns: None, evidence: Vec::new(), place, other_places: Vec::new(), fix }
    }

    /// A finding from a tally of the time that could be saved.
    pub(super) fn of(rule: Rule, tally: &Tally, run: &Run, message: String, fix: &str) -> Self {
        Self::new(rule, tally.count, message, fix).saving(tally.amount).at(tally.places(run))
    }

    pub fn saving(self, ns: u64) -> Self {
        Self { saving_ns: Some(ns), ..self }
    }

    pub fn with(mut self, what: impl Into<String>, figure: impl Into<Option<Figure>>) -> Self {
        self.evidence.extend(figure.into().map(|figure| Evidence { what: what.into(), figure }));
        self
    }

    /// Sets the finding's places, the main one first.
    pub fn at(self, places: impl IntoIterator<Item = Place>) -> Self {
        let mut places = places.into_iter();
        Self {
            place: places.next().unwrap_or_default(),
            other_places: places.take(OTHER_PLACES_KEPT).collect(),
            ..self
        }
    }
}

impl Place {
    pub fn of_kernel(row: &KernelRow) -> Self {
        Self {
            site: row.site.clone(),
            kernel: Some(row.name.clone()),
            display_name: Some(row.display_name.clone()),
            build: row.build.clone(),
            device: Some(row.device.clone()),
            ..Self::default()
        }
    }
}

/// Findings that differ only in their figures and places become one, with the evidence of the greatest.
pub fn merge(all: &mut Vec<Finding>, new: impl IntoIterator<Item = Finding>) {
    let rank = |finding: &Finding| (Reverse(finding.saving_ns), finding.rule, Reverse(finding.count));
    let mut findings: Vec<_> = all.drain(..).chain(new).collect();
    findings.sort_by_key(rank);
    for finding in findings {
        let says_the_same = |other: &&mut Finding| {
            (other.rule, &other.message, &other.fix) == (finding.rule, &finding.message, &finding.fix)
        };
        let Some(same) = all.iter_mut().find(says_the_same) else {
            all.push(finding);
            continue;
        };
        same.count = same.count.saturating_add(finding.count);
        same.saving_ns = same.saving_ns.map(|ns| ns.saturating_add(finding.saving_ns.unwrap_or(0)));
        for place in std::iter::once(finding.place).chain(finding.other_places) {
            if place != same.place && !same.other_places.contains(&place) && same.other_places.len() < OTHER_PLACES_KEPT
            {
                same.other_places.push(place);
            }
        }
    }
    all.sort_by_key(rank);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn like_findings_are_merged_and_all_are_ranked_by_saving() {
        let line = |line| [Place { line: Some(line), ..Place::default() }];
        let spill = |at, ns| Finding::new(Rule::Spills, 1, "k spills.", "").saving(ns).at(line(at));
        let mut all = vec![Finding::new(Rule::Leak, 9, "", ""), Finding::new(Rule::Polling, 1, "", "").saving(50)];
        merge(&mut all, [spill(3, 20), spill(7, 40)]);
        let ranked: Vec<_> = all.iter().map(|finding| (finding.rule, finding.count, finding.saving_ns)).collect();
        assert_eq!(ranked, [(Rule::Spills, 2, Some(60)), (Rule::Polling, 1, Some(50)), (Rule::Leak, 9, None)]);
        assert_eq!((all[0].place.line, &all[0].other_places[..]), (Some(7), &line(3)[..]));
    }
}
