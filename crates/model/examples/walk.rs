//! Times a walk that no analysis follows, which is the floor under every report.

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use clscope_model::Trace;

fn main() -> Result<(), Box<dyn Error>> {
    let trace = Trace::open(&PathBuf::from(std::env::args_os().nth(1).ok_or("name a trace")?))?;
    let began = Instant::now();
    let calls: u64 = trace.walk(&mut (), &|_| ()).processes.iter().map(|process| process.calls).sum();
    println!("{calls} calls in {:.2} s", began.elapsed().as_secs_f64());
    Ok(())
}
