//! Exports, and the real programs that read them.

use serde_json::Value;

use super::tools::{self, Tool};
use super::{Lab, TRACE};

/// The Python that has DuckDB and Perfetto's engine.
pub fn readers() -> Tool {
    let python = tools::wheel_python()?;
    let imports = ["-c", "import importlib.metadata as m; [m.version(p) for p in ('duckdb', 'perfetto', 'viztracer')]"];
    let has_them = std::process::Command::new(&python).args(imports).output().is_ok_and(|ran| ran.status.success());
    tools::on_path("node").and(has_them.then_some(python).ok_or_else(|| "DuckDB or Perfetto".to_owned()))
}

impl Lab {
    /// Exports the trace to a path named after the format. Returns what was said on stderr.
    #[track_caller]
    pub fn export(&self, format: &str, options: &[&str]) -> String {
        let output = self.clscope(&[&["export", TRACE, "--to", format, "-o", format], options].concat());
        assert_eq!((output.status, &*output.stdout), (0, ""), "{output:?}");
        output.stderr
    }

    /// The rows that each query gives on what [`Lab::export`] wrote.
    #[track_caller]
    pub fn query<const N: usize>(&self, python: &str, format: &str, queries: [&str; N]) -> [Value; N] {
        let script = tools::in_repository("tests/consumers/query.py");
        serde_json::from_value::<Vec<_>>(self.run(&[&[python, &script, format, format], &queries[..]].concat()).json())
            .unwrap()
            .try_into()
            .unwrap()
    }
}
