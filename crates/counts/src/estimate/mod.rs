//! From counts to costs. Only their proportions matter: the sum is scaled to the kernel's measured time.

mod weights;

use clscope_model::profile::{Frame, Work};
pub use weights::Weights;

use crate::patterns::{Pattern, Patterns, WAVE};
use crate::plan::{Access, Class, Number, Operation, Plan};

/// Data that other work-groups have fetched comes from the last cache, at about this part of the cost.
const FROM_LAST_CACHE: f64 = 0.35;
/// On a GPU, other waves' arithmetic hides waits, and too few waves lengthen them. The time that is left over after the
/// arithmetic says which, within these multiples of what the waits would take alone.
const WAIT_SCALE: std::ops::RangeInclusive<f64> = 0.25..=4.0;
/// A CPU works out addresses, edges and formats of images in software. These are multiply-adds.
const IMAGE_ON_CPU: f64 = 60.0;

pub struct Estimate<'a> {
    pub plan: &'a Plan,
    /// By region.
    pub counts: &'a [u64],
    pub patterns: &'a Patterns,
    pub weights: &'a Weights,
    pub is_cpu: bool,
    /// The size of the kernel's memory objects.
    pub footprint: u64,
    pub measured_ns: u64,
}

pub struct Cost {
    pub frame: Frame,
    /// Indexes [`Plan::functions`].
    pub function: usize,
    pub ns: f64,
    is_wait: bool,
}

impl Estimate<'_> {
    pub fn costs(&self) -> Vec<Cost> {
        let (waste, byte) =
            (self.waste(), self.weights.byte * (FROM_LAST_CACHE + (1.0 - FROM_LAST_CACHE) * self.share_from_memory()));
        let cost = |frame, region: usize, ns, is_wait| Cost {
            frame,
            function: self.plan.regions[region].function,
            ns,
            is_wait,
        };
        let mut costs = Vec::new();
        for operation in &self.plan.operations {
            let ns =
                self.times(operation) * waste[operation.region] * f64::from(operation.amount) * self.weight(operation);
            costs.push(cost(
                operation.frame,
                operation.region,
                ns,
                matches!(operation.class, Class::Barrier | Class::GlobalAtomic | Class::Image),
            ));
        }
        for access in &self.plan.accesses {
            let (pattern, times) = (self.pattern(access), self.transfers(access));
            let lookups = if self.is_cpu { 1.0 } else { pattern.lines * waste[access.region] };
            costs.push(cost(
                access.frame,
                access.region,
                times * self.weights.arithmetic * waste[access.region],
                false,
            ));
            costs.push(cost(
                access.frame,
                access.region,
                times * (lookups * self.weights.cached_access + pattern.new_bytes * byte),
                true,
            ));
        }

        let sum = |is_wait| costs.iter().filter(|cost| cost.is_wait == is_wait).map(|cost| cost.ns).sum::<f64>();
        let scale = (self.measured_ns as f64 - sum(false)) / sum(true);
        if !self.is_cpu && scale.is_finite() {
            let scale = scale.clamp(*WAIT_SCALE.start(), *WAIT_SCALE.end());
            costs.iter_mut().filter(|cost| cost.is_wait).for_each(|cost| cost.ns *= scale);
        }
        costs
    }

    pub fn work(&self) -> Work {
        let operations = |least: Number| {
            let is_counted = |operation: &&Operation| {
                operation.number >= least && !matches!(operation.class, Class::Local | Class::Image | Class::Barrier)
            };
            let lanes = |operation: &Operation| {
                self.times(operation) * f64::from(operation.width) * f64::from(operation.amount.ceil().min(1.0))
            };
            self.plan.operations.iter().filter(is_counted).map(lanes).sum::<f64>() as u64
        };
        let bytes = |access: &Access| self.transfers(access) * self.pattern(access).bytes as f64;
        Work {
            operations: operations(Number::Integer),
            float_operations: operations(Number::Float),
            double_operations: operations(Number::Double),
            global_bytes: self.plan.accesses.iter().map(bytes).sum::<f64>() as u64,
            memory_bytes: (self.fetched() * self.share_from_memory()) as u64,
        }
    }

    fn times(&self, operation: &Operation) -> f64 {
        self.counts[operation.region].min(self.counts[operation.hoisted_to]) as f64
    }

    fn transfers(&self, access: &Access) -> f64 {
        self.counts[access.region] as f64 * (f64::from(access.reads) + f64::from(access.writes))
    }

    /// One that was not sampled is taken to be in order.
    fn pattern(&self, access: &Access) -> Pattern {
        let sampled = access.site.and_then(|site| self.patterns.accesses.get(&site));
        sampled.copied().unwrap_or(Pattern {
            bytes: access.bytes,
            lines: 1.0,
            new_bytes: access.bytes as f64,
            ..Pattern::default()
        })
    }

    /// The bytes that work-groups bring in, each for itself.
    fn fetched(&self) -> f64 {
        self.plan.accesses.iter().map(|access| self.transfers(access) * self.pattern(access).new_bytes).sum()
    }

    /// What is past reading and writing everything once is taken to be found in a cache.
    fn share_from_memory(&self) -> f64 {
        (2.0 * self.footprint as f64 / self.fetched()).min(1.0)
    }

    fn weight(&self, operation: &Operation) -> f64 {
        let (weights, width) = (self.weights, f64::from(operation.width));
        let doubling = match (operation.number, weights.double_arithmetic) {
            (Number::Double, Some(double)) => (double / weights.arithmetic).max(1.0),
            _ => 1.0,
        };
        // A CPU does a whole vector at once.
        let lanes = (width * weights.wide_arithmetic / weights.arithmetic).clamp(1.0, width.max(1.0));
        match operation.class {
            Class::Arithmetic => weights.arithmetic * lanes * doubling,
            Class::Fused => 0.0,
            Class::Divide if operation.number == Number::Integer => weights.divide_integers * width,
            Class::Divide => weights.divide * lanes * doubling,
            Class::Root => weights.root * lanes * doubling,
            Class::Transcendental => weights.transcendental * lanes * doubling,
            Class::Local => weights.local_access,
            Class::Image if self.is_cpu => weights.arithmetic * IMAGE_ON_CPU,
            Class::Image => weights.cached_access * 2.0,
            Class::Barrier => weights.barrier,
            Class::GlobalAtomic => weights.global_atomic,
            Class::LocalAtomic => weights.local_atomic,
        }
    }

    /// For each region, the lanes that are held up for each that works in it.
    fn waste(&self) -> Vec<f64> {
        let mut waste = Vec::with_capacity(self.plan.regions.len());
        for region in &self.plan.regions {
            let own = region
                .arm
                .filter(|_| !self.is_cpu)
                .and_then(|(site, way)| Some(self.patterns.conditions.get(&site)?.waste[usize::from(way)]));
            waste.push((region.parent.map_or(1.0, |parent| waste[parent]) * own.unwrap_or(1.0_f64)).min(WAVE as f64));
        }
        waste
    }
}
