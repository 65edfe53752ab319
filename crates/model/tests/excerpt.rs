//! An excerpt that starts before a run is the run itself, record for record.

use std::fs;
use std::path::Path;

use clscope_format::clock::SyncPoint;
use clscope_format::layout;
use clscope_model::{Call, Command, Run, Trace, Visitor, launcher_folders};

#[derive(Default)]
struct Listing(Vec<String>);

impl Visitor for Listing {
    fn call(&mut self, call: &Call<'_>, _: &Run) {
        let arguments = (0..call.function.params().len()).map(|position| call.argument(position));
        self.0
            .push(format!("{:?}", (call.function, call.start_ns, call.finish, call.hidden, Vec::from_iter(arguments))));
    }

    fn command(&mut self, command: &Command, _: &Run) {
        self.0.push(format!("{command:?}"));
    }
}

fn listing(launcher: &Path) -> Vec<String> {
    let mut listing = Listing::default();
    Trace::open_launcher(launcher).unwrap().walk(&mut listing, &|_| {});
    listing.0
}

#[test]
fn copying_changes_no_call_and_no_command() {
    let traces = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/traces");
    let launcher = &launcher_folders(&traces.join("v2.clscope")).unwrap()[0];
    let (trace, copy) =
        (Trace::open_launcher(launcher).unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("excerpt"));
    let mut manifest = trace.launchers[0].manifest.clone();
    let start = manifest.start.map(|start| SyncPoint { ticks: start.ticks, ns: start.ns }).unwrap();
    let _ = fs::remove_dir_all(&copy);
    fs::create_dir_all(&copy).unwrap();
    manifest.logs.clear();
    fs::write(copy.join(layout::MANIFEST), serde_json::to_vec(&manifest).unwrap()).unwrap();
    trace.excerpt(start).for_each(|(name, bytes)| fs::write(copy.join(name), bytes).unwrap());
    let original = listing(launcher);
    assert!(original.len() > 20);
    assert_eq!(listing(&copy), original);
}
