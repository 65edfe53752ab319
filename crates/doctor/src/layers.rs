//! The layers that the system has every program load, each tried in a process of its own.

use std::fmt;

use clscope_format::problem::Code;
use clscope_model::Problem;
use clscope_os as os;
use clscope_record::probe::Prober;
use clscope_worker::Failure;
use serde::Serialize;

#[derive(Serialize)]
pub struct Layer {
    registered_by: String,
    library: String,
    pub trouble: Option<Failure>,
}

pub fn check(prober: &Prober) -> Vec<Layer> {
    let layers = os::registered_layers().into_iter().map(|(registered_by, library)| Layer {
        registered_by,
        library: library.display().to_string(),
        trouble: prober.library(&library).err(),
    });
    layers.collect()
}

impl Layer {
    pub fn problem(&self) -> Option<Problem> {
        let fix = format!("Reinstall that layer, or take it out of {}.", self.registered_by);
        self.trouble.is_some().then(|| Problem::warning(Code::LayerFailed, format!("{self}."), fix))
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} names {}, which ", self.registered_by, self.library)?;
        match &self.trouble {
            Some(Failure::Failed(reason)) => write!(out, "fails to load: {reason}"),
            Some(trouble) => write!(out, "{trouble}"),
            None => write!(out, "loads"),
        }
    }
}
