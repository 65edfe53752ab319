use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clscope_model::Trace;
use clscope_model::profile::KernelLines;
use clscope_nvidia::{Cupti, Session};

use crate::replays::{Filter, Kept, job};
use crate::{counters, demo, launch, os, probe, status};

#[derive(clap::Subcommand)]
pub enum Task {
    Demo,
    Keep,
    Probe {
        question: PathBuf,
        answer: PathBuf,
    },
    Meter {
        spool: PathBuf,
        cupti: Option<PathBuf>,
    },
    /// Launch a capture once under CUDA, for another profiler to watch, and print the driver's occupancies
    Cuda {
        trace: PathBuf,
        #[command(flatten)]
        filter: Filter,
        /// Sample it instead, and save what the GPU said in files that start with this
        #[arg(long)]
        save: Option<PathBuf>,
    },
}

pub fn run(task: Task) -> Result<u8> {
    os::die_of_faults();
    match task {
        Task::Demo => demo::run()?,
        Task::Keep => launch::keeper::serve(),
        Task::Probe { question, answer } => {
            os::die_with_parent();
            probe::child::answer(&question, &answer)?;
        }
        Task::Meter { spool, cupti } => counters::serve(&spool, cupti.as_deref())?,
        Task::Cuda { trace, filter, save } => {
            under_cuda(&Trace::open(&trace)?, &filter, save.map(std::path::absolute).transpose()?)?
        }
    }
    Ok(status::SUCCESS)
}

fn under_cuda(trace: &Trace, filter: &Filter, save: Option<PathBuf>) -> Result<()> {
    let replayable = Kept::find(trace, filter, false)?.replayable;
    let evidence = job::with_reference(&replayable, |reference| {
        let mut session = Session::prepare(reference)?;
        let lines = KernelLines { name: replayable.capture.kernel.clone(), ..KernelLines::default() };
        match save {
            Some(_) => _ = session.measure(&Cupti::load(None)?, reference, lines, &mut |_| {})?,
            None => println!("{}", serde_json::json!(session.launch_once(reference)?)),
        }
        Ok(session.evidence)
    })?;
    if let Some(stem) = save {
        fs::write(stem.with_extension("ptx"), &evidence.ptx)?;
        fs::write(stem.with_extension("cubin"), &evidence.cubin)?;
        fs::write(stem.with_extension("json"), serde_json::to_vec(&evidence)?)?;
    }
    Ok(())
}
