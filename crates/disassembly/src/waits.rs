//! Which loads each instruction may wait for, on any way that leads to it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::Decoded;
use crate::graph::Graph;

/// No counter tells more outstanding instructions apart than this.
const OLDEST: usize = 64;

/// For each counter, the instructions that may be outstanding on it, the latest first. Only loads are named.
type Outstanding = BTreeMap<u16, VecDeque<BTreeSet<usize>>>;

/// For each instruction, the indexes of the loads.
pub fn awaited_loads(code: &[Decoded], graph: &Graph) -> Vec<BTreeSet<usize>> {
    let (mut awaited, mut before) = (vec![BTreeSet::new(); code.len()], vec![Outstanding::new(); graph.blocks.len()]);
    let mut is_stale = vec![true; graph.blocks.len()];
    while graph.order.iter().any(|&block| is_stale[block]) {
        for &block in &graph.order {
            if !std::mem::take(&mut is_stale[block]) {
                continue;
            }
            let mut outstanding = before[block].clone();
            graph.blocks[block].clone().for_each(|index| step(code, index, &mut outstanding, &mut awaited[index]));
            graph.successors(block).for_each(|next| is_stale[next] |= merge(&mut before[next], &outstanding));
        }
    }
    awaited
}

fn step(code: &[Decoded], index: usize, outstanding: &mut Outstanding, awaited: &mut BTreeSet<usize>) {
    for wait in &code[index].waits {
        if let Some(queue) = outstanding.get_mut(&wait.counter) {
            awaited.extend(queue.drain(wait.allowed.min(queue.len())..).flatten());
        }
    }
    for &counter in &code[index].counters {
        let queue = outstanding.entry(counter).or_default();
        queue.push_front(code[index].is_load.then_some(index).into_iter().collect());
        if queue.len() > OLDEST {
            let oldest = queue.pop_back().unwrap_or_default();
            queue[OLDEST - 1].extend(oldest);
        }
    }
}

/// Returns whether `known` has gained a load.
fn merge(known: &mut Outstanding, new: &Outstanding) -> bool {
    let mut has_grown = false;
    for (&counter, new) in new.iter().filter(|(_, queue)| !queue.is_empty()) {
        let queue = known.entry(counter).or_default();
        queue.resize(queue.len().max(new.len()), BTreeSet::new());
        for (loads, new) in queue.iter_mut().zip(new) {
            new.iter().for_each(|&load| has_grown |= loads.insert(load));
        }
    }
    has_grown
}

#[cfg(test)]
mod tests {
    use clscope_model::profile::InstructionClass;

    use super::*;
    use crate::{Flow, Wait};

    #[test]
    fn a_wait_is_for_the_older_loads_even_from_the_trip_before() {
        let plain = || Decoded::new(0, "", "", InstructionClass::Vector);
        let access = |is_load| Decoded { counters: vec![0], is_load, ..plain() };
        let wait = |allowed| Decoded { waits: vec![Wait { counter: 0, allowed }], ..plain() };
        let back = Decoded { flow: Flow::Branch(vec![3]), ..plain() };
        let mut code =
            [access(true), access(true), wait(1), access(false), wait(1), access(true), back, wait(0), wait(0)];
        (0..).zip(&mut code).for_each(|(address, instruction)| instruction.address = address);
        let awaited = Vec::from_iter(awaited_loads(&code, &Graph::of(&code)).into_iter().map(Vec::from_iter));
        assert_eq!([2, 4, 7, 8].map(|index| &awaited[index][..]), [&[0][..], &[1, 5], &[5], &[]]);
    }
}
