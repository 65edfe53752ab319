//! Reads an NVIDIA GPU's counters in a process of its own, so that no fault of CUPTI's can reach the launcher.
//!
//! The child says a line when it has begun, reads until its input is closed, and says another when it has stopped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use clscope_model::Problem;
use clscope_nvidia::Cupti;
use tempfile::NamedTempFile;

use crate::launch::Environment;
use crate::os;
use crate::probe::DEFAULT_TIME_LIMIT;

/// Sets our lines apart from any that a driver prints.
const PREFIX: &str = "clscope-meter:";
const BETWEEN_DRAINS: Duration = Duration::from_millis(50);

pub struct GpuMeter {
    child: Child,
    answers: Receiver<Result<(), String>>,
    spool: NamedTempFile,
}

impl GpuMeter {
    pub fn start(folder: &Path, environment: &Environment, cupti: Option<&Path>) -> Result<Self, String> {
        let spawn = || {
            let (spool, mut command) = (NamedTempFile::new_in(folder)?, Command::new(std::env::current_exe()?));
            command.args(["internal", "meter"]).arg(spool.path()).args(cupti).env_clear().envs(environment.entries());
            let mut child =
                os::in_own_group(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null())).spawn()?;
            let (lines, (sender, answers)) =
                (child.stdout.take().map(|out| BufReader::new(out).lines()), mpsc::channel());
            std::thread::spawn(move || {
                let answers = lines
                    .into_iter()
                    .flatten()
                    .map_while(Result::ok)
                    .filter_map(|line| serde_json::from_str(line.strip_prefix(PREFIX)?).ok());
                answers.for_each(|answer| _ = sender.send(answer));
            });
            io::Result::Ok(Self { child, answers, spool })
        };
        let mut meter = spawn().map_err(|error| format!("the GPU's meter could not be started ({error})."))?;
        meter.answer().map(|()| meter)
    }

    pub fn finish(mut self) -> Result<BufReader<File>, String> {
        drop(self.child.stdin.take());
        self.answer()?;
        self.spool.reopen().map(BufReader::new).map_err(|error| format!("its readings could not be read ({error})."))
    }

    fn answer(&mut self) -> Result<(), String> {
        self.answers.recv_timeout(DEFAULT_TIME_LIMIT).map_err(|error| match error {
            RecvTimeoutError::Timeout => "the GPU's meter hung.".to_owned(),
            RecvTimeoutError::Disconnected => "the GPU's meter crashed.".to_owned(),
        })?
    }
}

impl Drop for GpuMeter {
    fn drop(&mut self) {
        os::kill_group(&mut self.child);
    }
}

/// The child's side. Dispatches that fall in lost readings simply have no counters.
pub fn serve(spool: &Path, cupti: Option<&Path>) -> io::Result<()> {
    let say = |answer: Result<(), String>| _ = writeln!(io::stdout(), "{PREFIX}{}", serde_json::json!(answer));
    let (mut spool, (open, closed)) = (BufWriter::new(File::create(spool)?), mpsc::channel::<()>());
    std::thread::spawn(move || (io::copy(&mut io::stdin(), &mut io::sink()), drop(open)).0);
    let is_running = || closed.recv_timeout(BETWEEN_DRAINS) == Err(RecvTimeoutError::Timeout);
    let mut each = |reading: clscope_model::counters::Reading| _ = reading.write(&mut spool);
    let watched = Cupti::load(cupti)
        .and_then(|cupti| clscope_nvidia::counters::watch(&cupti, || say(Ok(())), is_running, &mut each));
    spool.flush()?;
    say(watched.map(drop).map_err(|problem: Problem| format!("{problem} {}", problem.fix)));
    Ok(())
}
