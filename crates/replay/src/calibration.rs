//! Measures what an event costs on a device's driver.

use std::ptr::null_mut;
use std::time::{Duration, Instant};

use cl3::{command_queue, event};
use clscope_format::api::cl;
use clscope_model::Problem;
use clscope_model::calibration::Prices;

use crate::{OrProblem, ReplayDevice};

const LAUNCHES: usize = 200;
const MOST_ROUNDS: usize = 15;
const LEAST_ROUNDS: usize = 3;
const TIME_ALLOWED: Duration = Duration::from_millis(300);

impl ReplayDevice {
    /// Each price is the median of rounds that take turns with and without events.
    pub fn calibrate(&self) -> Result<Prices, Problem> {
        let program = self.build_text("__kernel void tiny(__global int *a) { a[0] += 1; }", "")?;
        let (kernel, buffer) = (program.kernel("tiny")?, self.buffer(&[0; 4])?);
        kernel.set_buffer(0, &buffer)?;
        let finish = || command_queue::finish(self.queue.0).or_problem("waiting for launches");
        let each_ns = |since: Instant| since.elapsed().as_nanos() as f64 / LAUNCHES as f64;
        let round = || {
            let mut events = [null_mut(); LAUNCHES];
            let plain_ns = median_ns((0..LAUNCHES).map(|_| kernel.enqueue_one_item(None))).or_problem("launching")?;
            finish()?;
            let launches = events.iter_mut().map(|event| kernel.enqueue_one_item(Some(event)));
            let with_event_ns = median_ns(launches).or_problem("launching")?;
            let began = finish().map(|()| Instant::now())?;
            let mut stamped_ns = None;
            for event in events {
                let time = |at| event::get_event_profiling_info(event, cl::PROFILING_COMMAND_QUEUED + at as u32);
                if let [_, _, Ok(start), Ok(end)] = std::array::from_fn(time) {
                    let ns = end.to_ulong().saturating_sub(start.to_ulong());
                    stamped_ns = Some(ns.min(stamped_ns.unwrap_or(ns)));
                }
                // SAFETY: the reference is ours.
                unsafe { event::release_event(event) }.or_problem("releasing an event")?;
            }
            Ok([plain_ns, with_event_ns, each_ns(began), stamped_ns.unwrap_or(0) as f64])
        };
        // The first launch may compile the kernel.
        round()?;
        let began = Instant::now();
        let rounds = (0..MOST_ROUNDS).take_while(|&done| done < LEAST_ROUNDS || began.elapsed() < TIME_ALLOWED);
        let mut rounds = rounds.map(|_| round()).collect::<Result<Vec<_>, Problem>>()?;
        Ok(Prices::from(std::array::from_fn(|price| {
            rounds.sort_by(|one, other| one[price].total_cmp(&other[price]));
            rounds[rounds.len() / 2][price]
        })))
    }
}

/// Makes the launches, and returns the median of their times on the host.
fn median_ns<E>(launches: impl Iterator<Item = Result<(), E>>) -> Result<f64, E> {
    let mut began = Instant::now();
    let mut lap = |()| std::mem::replace(&mut began, Instant::now()).elapsed();
    let mut times = launches.map(|launched| launched.map(&mut lap)).collect::<Result<Vec<_>, E>>()?;
    times.sort_unstable();
    Ok(times[times.len() / 2].as_nanos() as f64)
}
