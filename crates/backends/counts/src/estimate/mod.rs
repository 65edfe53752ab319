//! From counts to costs. Only their proportions matter: the sum is scaled to the kernel's measured time.

mod weights;

use clscope_model::profile::{Frame, Work};
pub use weights::Weights;

use crate::patterns::{Pattern, Patterns, WAVE};
use crate::plan::{Access, Class, Number, Operation, Plan, RegionId};

/// Data that other work-groups have fetched comes from the last cache, at about this part of the cost.
const FROM_LAST_CACHE: f64 = 0.35;
/// On a GPU, other waves' arithmetic hides waits, and too few waves lengthen them. The time that is left over after the
/// arithmetic says which, within these multiples of what the waits would take alone.
const WAIT_SCALE: std::ops::RangeInclusive<f64> = 0.25..=4.0;
/// A CPU works out addresses, edges and formats of images in software. These are multiply-adds.
const IMAGE_ON_CPU: f64 = 60.0;

/// Devices made for doubles do them at a half to a quarter of the rate of floats, and the rest at a sixteenth or less.
const SLOW_DOUBLES: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Estimate<'a> {
    pub plan: &'a Plan,
    /// How often each region ran.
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
    pub region: RegionId,
    pub ns: f64,
    /// The part of the cost that could be avoided, for each of [`FAULTS`](clscope_model::profile::estimate::FAULTS).
    pub avoidable: [f64; 3],
    /// What `ns` has been multiplied by, for idle lanes and for doubles.
    pub waste: f64,
    pub doubling: f64,
    pub is_wait: bool,
}

impl Estimate<'_> {
    /// A cost for each of the plan's operations, and then two for each access: its instruction, and its wait.
    pub fn costs(&self) -> Vec<Cost> {
        self.costs_for(self.counts)
    }

    /// The place of an access's wait among the costs.
    pub fn wait_of(&self, access: usize) -> usize {
        self.plan.operations.len() + 2 * access + 1
    }

    /// The costs that other counts would have, at the same prices.
    pub fn costs_for(&self, counts: &[u64]) -> Vec<Cost> {
        let weights = if self.is_cpu { &self.weights.without_vectors() } else { self.weights };
        let (own, from_memory) = (Estimate { weights, ..*self }, self.share_from_memory());
        let (usual, mut costs) = (own.weigh(from_memory), Estimate { counts, ..own }.weigh(from_memory));
        let sum = |is_wait| usual.iter().filter(|cost| cost.is_wait == is_wait).map(|cost| cost.ns).sum::<f64>();
        let scale = (self.measured_ns as f64 - sum(false)) / sum(true);
        if !self.is_cpu && scale.is_finite() {
            let scale = scale.clamp(*WAIT_SCALE.start(), *WAIT_SCALE.end());
            costs.iter_mut().filter(|cost| cost.is_wait).for_each(|cost| cost.ns *= scale);
        }
        costs
    }

    fn weigh(&self, from_memory: f64) -> Vec<Cost> {
        let (waste, byte) =
            (self.waste(), self.weights.byte * (FROM_LAST_CACHE + (1.0 - FROM_LAST_CACHE) * from_memory));
        let cost = |frame, region: RegionId, ns, avoidable, is_wait| Cost {
            frame,
            region,
            ns,
            avoidable,
            waste: waste[region],
            doubling: 1.0,
            is_wait,
        };
        let mut costs = Vec::new();
        for operation in &self.plan.operations {
            let (waste, doubling) = (waste[operation.region], self.doubling(operation));
            let avoidable = [0.0, 1.0 - 1.0 / waste, if doubling >= SLOW_DOUBLES { 1.0 - 1.0 / doubling } else { 0.0 }];
            let is_wait = matches!(operation.class, Class::Barrier | Class::GlobalAtomic | Class::Image);
            let cost = cost(operation.frame, operation.region, self.ns(operation) * waste, avoidable, is_wait);
            costs.push(Cost { doubling, ..cost });
        }
        for access in &self.plan.accesses {
            let (pattern, times, waste) = (self.pattern(access), self.transfers(access), waste[access.region]);
            let each = |lines: f64, new_bytes: f64| if self.is_cpu { 1.0 } else { lines * waste } * self.weights.cached_access + new_bytes * byte;
            let (actual, in_order) = (
                each(pattern.lines, pattern.new_bytes),
                each((pattern.lines * pattern.line_use).ceil(), pattern.new_bytes.min(pattern.bytes as f64)),
            );
            // Data that decides its own addresses cannot simply be put in order.
            let uncoalesced = if pattern.stride.is_some_and(|stride| stride.unsigned_abs() > pattern.bytes) {
                1.0 - in_order / actual
            } else {
                0.0
            };
            costs.push(cost(access.frame, access.region, times * self.weights.arithmetic * waste, [0.0; 3], false));
            costs.push(cost(access.frame, access.region, times * actual, [uncoalesced, 0.0, 0.0], true));
        }
        costs
    }

    pub fn work(&self) -> Work {
        let operations = |least: Number| {
            let is_counted = |operation: &&Operation| operation.number >= least && operation.class.is_arithmetic();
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
            arithmetic_ns: self
                .plan
                .operations
                .iter()
                .filter(|operation| operation.class.is_arithmetic())
                .map(|operation| self.ns(operation))
                .sum::<f64>() as u64,
            peak_operations_per_second: 2e9 / self.weights.arithmetic.min(self.weights.wide_arithmetic),
            peak_bytes_per_second: 1e9 / self.weights.byte,
            launch_ns: self.weights.launch as u64,
        }
    }

    fn ns(&self, operation: &Operation) -> f64 {
        self.times(operation) * f64::from(operation.amount) * self.weight(operation) * self.doubling(operation)
    }

    /// How many times more expensive an operation is for being on doubles.
    fn doubling(&self, operation: &Operation) -> f64 {
        let double = self.weights.double_arithmetic.filter(|_| operation.number == Number::Double);
        double.map_or(1.0, |double| (double / self.weights.arithmetic).max(1.0))
    }

    fn times(&self, operation: &Operation) -> f64 {
        self.counts[operation.region].min(self.counts[operation.hoisted_to]) as f64
    }

    fn transfers(&self, access: &Access) -> f64 {
        self.counts[access.region] as f64 * (f64::from(access.reads) + f64::from(access.writes))
    }

    /// An access's pattern. One that was not sampled is taken to be in order.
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

    /// The share of the fetched bytes that come from memory. What is past reading and writing everything once is taken
    /// to be found in a cache.
    fn share_from_memory(&self) -> f64 {
        (2.0 * self.footprint as f64 / self.fetched()).min(1.0)
    }

    fn weight(&self, operation: &Operation) -> f64 {
        let (weights, width) = (self.weights, f64::from(operation.width));
        // A CPU does a whole vector at once.
        let lanes = (width * weights.wide_arithmetic / weights.arithmetic).clamp(1.0, width.max(1.0));
        match operation.class {
            Class::Arithmetic => weights.arithmetic * lanes,
            Class::Fused => 0.0,
            Class::Divide if operation.number == Number::Integer => weights.divide_integers * width,
            Class::Divide => weights.divide * lanes,
            Class::Root => weights.root * lanes,
            Class::Transcendental => weights.transcendental * lanes,
            Class::Native => weights.native * lanes,
            Class::Rounding => weights.rounding * lanes,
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
        let (mut waste, wave) =
            (Vec::with_capacity(self.plan.regions.len()), self.patterns.wave.unwrap_or(WAVE) as f64);
        for region in &self.plan.regions {
            let own = region
                .arm
                .filter(|_| !self.is_cpu)
                .and_then(|(site, way)| Some(self.patterns.conditions.get(&site)?.waste[usize::from(way)]));
            waste.push((region.parent.map_or(1.0, |parent| waste[parent]) * own.unwrap_or(1.0_f64)).min(wave));
        }
        waste
    }
}
