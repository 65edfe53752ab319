use std::path::PathBuf;

use crate::{demo, probe, status};

#[derive(clap::Subcommand)]
pub enum Task {
    Demo,
    Probe { question: String, answer: PathBuf },
}

pub fn run(task: Task) -> anyhow::Result<u8> {
    crate::os::die_of_faults();
    match task {
        Task::Demo => demo::run()?,
        Task::Probe { question, answer } => probe::child::answer(serde_json::from_str(&question)?, &answer)?,
    }
    Ok(status::SUCCESS)
}
