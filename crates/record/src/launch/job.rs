//! Which run a launcher belongs to. Those of one MPI or Slurm job write one trace together.

use clscope_format::layout;
use clscope_os::Environment;

use super::Plan;

/// The variables for a rank, the number of ranks, and those that may name the job. An MPI comes before the scheduler
/// that it runs under.
const STARTERS: [(&str, &str, &[&str]); 4] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", &["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"]),
    ("PALS_RANKID", "PMI_SIZE", &["PALS_APID"]),
    ("PMI_RANK", "PMI_SIZE", &["I_MPI_HYDRA_UUID", "PMI_JOBID", "PMI_KVSNAME"]),
    // A batch script has a rank too, but no step.
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", &["SLURM_JOB_ID", "SLURM_STEP_ID"]),
];
/// The run id of a job whose starter gives it no name.
const NAMELESS: &str = "nameless";

pub struct Job {
    pub run_id: String,
    pub rank: Option<u32>,
    pub size: Option<u32>,
    /// Whether other launchers may have the same id.
    pub is_shared: bool,
}

impl Job {
    pub fn of(plan: &Plan) -> Self {
        // The program's own environment may have been replaced.
        let environment = Environment::inherited();
        let text = |name: &str| Some(environment.get(name)?.to_string_lossy());
        let number = |name| text(name)?.trim().parse::<u32>().ok();
        let started = STARTERS.iter().find_map(|&(rank, size, names)| {
            let (rank, size, name) =
                (number(rank)?, number(size), Vec::from_iter(names.iter().filter_map(|name| text(name))));
            size.map_or(text("PALS_APID").is_some(), |size| size > 1).then(|| (rank, size, name.join(".")))
        });
        let (rank, size) = (started.as_ref().map(|job| job.0), started.as_ref().and_then(|job| job.1));
        // Open MPI's name for a job is also the key to its network, so only a hash of it is kept.
        let name = started.map(|(.., name)| if name.is_empty() { NAMELESS.to_owned() } else { short_hash(&name) });
        let shared_id = plan.run_id.clone().or(name);
        let is_shared = shared_id.is_some();
        Self {
            run_id: shared_id.unwrap_or_else(|| format!("{:012x}", fastrand::u64(..1 << 48))),
            rank,
            size,
            is_shared,
        }
    }

    /// A name for the run that is safe in a path.
    pub fn tag(&self) -> String {
        if self.is_shared { short_hash(&self.run_id) } else { self.run_id.clone() }
    }

    /// Starts the folder name of each of the run's launchers.
    pub fn prefix(&self) -> String {
        format!("{}{}", layout::LAUNCHER_PREFIX, self.tag())
    }

    fn rank_prefix(&self) -> String {
        self.prefix() + &self.rank.map(|rank| format!("-rank{rank:06}")).unwrap_or_default()
    }

    pub fn folder_name(&self) -> String {
        if self.is_shared { format!("{}-{:08x}", self.rank_prefix(), fastrand::u32(..)) } else { self.prefix() }
    }

    /// Whether a launcher's folder is from an earlier run of this job. A nameless job can be told from the one before
    /// only by finding its own rank there.
    pub fn is_rerun_of(&self, folder_name: &str) -> bool {
        self.run_id == NAMELESS && folder_name.starts_with(&self.rank_prefix())
    }
}

/// A hash by FNV-1a, which every build of clscope on every host works out alike.
fn short_hash(text: &str) -> String {
    let hash = text
        .bytes()
        .fold(0xCBF2_9CE4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3));
    format!("{:012x}", (hash ^ hash >> 48) & ((1 << 48) - 1))
}
