use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clscope_model::Trace;
use clscope_model::profile::KernelLines;
use clscope_nvidia::{Cupti, Session};
use clscope_postprocess::{CaptureFilter, StoredCapture};
use clscope_record::{keeper, probe};
use clscope_replay::with_reference;

use super::demo;
use super::options::WhichCapture;
use crate::status;

#[derive(clap::Subcommand)]
pub enum Task {
    Demo,
    Keep,
    /// Record cells of the notebook that this process runs
    Session {
        process: u32,
    },
    /// Run the job in this folder, as a worker
    Work {
        folder: PathBuf,
    },
    /// Launch a capture once under CUDA, for another profiler to watch, and print the driver's occupancies
    Cuda {
        trace: PathBuf,
        #[command(flatten)]
        capture: WhichCapture,
        /// Sample it instead, and save what the GPU said in files that start with this
        #[arg(long)]
        save: Option<PathBuf>,
    },
}

pub fn run(task: Task) -> Result<u8> {
    clscope_os::die_of_faults();
    match task {
        Task::Demo => demo::program::run()?,
        Task::Keep => keeper::serve(),
        Task::Session { process } => super::session::serve(process)?,
        Task::Work { folder } => {
            crate::own_log::write_to(&clscope_worker::log_file(&folder));
            clscope_worker::serve(&folder, &[probe::JOBS, clscope_postprocess::JOBS, clscope_doctor::JOBS].concat())?;
        }
        Task::Cuda { trace, capture, save } => {
            under_cuda(&Trace::open(&trace)?, &capture.filter(), save.map(std::path::absolute).transpose()?)?
        }
    }
    Ok(status::SUCCESS)
}

fn under_cuda(trace: &Trace, filter: &CaptureFilter, save: Option<PathBuf>) -> Result<()> {
    let replayable = StoredCapture::find(trace, filter, false)?.replayable;
    let evidence = with_reference(&replayable, |reference| {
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
