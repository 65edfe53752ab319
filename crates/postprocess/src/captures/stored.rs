//! Finds a capture in a finished trace, and says why if there is none to run.

use clscope_format::problem::Code;
use clscope_model::capture::{Capture, Captures, Replayable};
use clscope_model::manifest::Manifest;
use clscope_model::{Launcher, Problem, Trace, kernel_name};
use clscope_os::wording::quoted;

use super::signature;

/// Which captures are meant. What is `None` admits any.
pub struct CaptureFilter {
    pub kernel: Option<String>,
    pub dispatch: Option<u64>,
    /// The start of a build's id.
    pub build: Option<String>,
}

/// A capture that may be run, with the manifest of the launcher that recorded it.
pub struct StoredCapture<'a> {
    pub replayable: Replayable,
    pub manifest: &'a Manifest,
}

impl CaptureFilter {
    pub fn admits(&self, capture: &Capture) -> bool {
        self.kernel.as_ref().is_none_or(|pattern| kernel_name::matches(pattern, &capture.kernel))
            && self.dispatch.is_none_or(|number| number == capture.dispatch.number)
            && self.build.as_ref().is_none_or(|build| capture.build.starts_with(build))
    }
}

impl<'a> StoredCapture<'a> {
    pub fn list(trace: &Trace) -> Result<Vec<Capture>, Problem> {
        let stored = trace.launchers.iter().map(|launcher| Ok(launcher.captures()?.unwrap_or_default().captures));
        Ok(stored.collect::<Result<Vec<_>, Problem>>()?.concat())
    }

    /// The capture that [`StoredCapture::find`] gives, and then the others of its build's kernel on its device. If no kernel
    /// is named, it is the one with most time.
    pub fn with_its_peers(trace: &'a Trace, filter: &CaptureFilter, is_trusted: bool) -> Result<Vec<Self>, Problem> {
        let all = Self::list(trace)?;
        let time_of =
            |own: &Capture| own.original.peers.map_or(0, |peers| (own.rank().0 as f64 / peers.share.max(1e-9)) as u64);
        let busiest = all
            .iter()
            .filter(|it| filter.admits(it))
            .max_by_key(|it| (time_of(it), it.rank()))
            .map(|it| it.kernel.clone());
        let filter = CaptureFilter {
            kernel: filter.kernel.clone().or(busiest),
            dispatch: filter.dispatch,
            build: filter.build.clone(),
        };
        let main = Self::find(trace, &filter, is_trusted)?;
        let (own, mut peers) = (&main.replayable.capture, Vec::new());
        for launcher in &trace.launchers {
            let kept = launcher.captures()?.unwrap_or_default();
            let is_peer = |it: &&Capture| {
                (&it.kernel, &it.build, &it.device.name) == (&own.kernel, &own.build, &own.device.name)
                    && (it.pid, it.dispatch.number) != (own.pid, own.dispatch.number)
            };
            for capture in kept.captures.iter().filter(is_peer) {
                peers.push(Self::checked(capture, &kept, launcher, is_trusted)?);
            }
        }
        Ok([main].into_iter().chain(peers).collect())
    }

    pub fn find(trace: &'a Trace, filter: &CaptureFilter, is_trusted: bool) -> Result<Self, Problem> {
        let stored = trace.launchers.iter().map(|launcher| Ok((launcher, launcher.captures()?.unwrap_or_default())));
        let stored = stored.collect::<Result<Vec<_>, Problem>>()?;
        let all = || {
            stored
                .iter()
                .flat_map(|(launcher, kept)| kept.captures.iter().map(move |capture| (capture, kept, *launcher)))
        };
        // One kernel's whole name can be a pattern that others fit too, as `K<float*>` is.
        let is_exact =
            |capture: &Capture| filter.kernel.as_ref().is_some_and(|it| kernel_name::is_spelling(it, &capture.kernel));
        let has_exact = all().any(|(capture, ..)| filter.admits(capture) && is_exact(capture));
        let admitted = || all().filter(|(capture, ..)| filter.admits(capture) && is_exact(capture) == has_exact);
        let best = admitted().max_by_key(|(capture, ..)| capture.rank());
        let Some((capture, kept, launcher)) =
            best.filter(|best| admitted().all(|other| other.0.kernel == best.0.kernel))
        else {
            return Err(absence(trace, filter, all().map(|(capture, ..)| capture).collect()));
        };
        Self::checked(capture, kept, launcher, is_trusted)
    }

    fn checked(capture: &Capture, kept: &Captures, launcher: &'a Launcher, is_trusted: bool) -> Result<Self, Problem> {
        let replayable = kept.replayable(capture, launcher).ok_or_else(|| {
            Problem::error(
                Code::TraceDamaged,
                format!("The trace lacks the program of {}.", capture.readable_name()),
                "Record again.",
            )
        })?;
        if !is_trusted
            && signature::of(&replayable, &launcher.manifest.environment)
                .ok()
                .is_none_or(|own| Some(own) != capture.seal)
        {
            replayable.contents()?;
            return Err(Problem::error(
                Code::UntrustedTrace,
                "This capture was not recorded by you on this machine, or has been changed since. Replaying it runs its \
                 kernel, and loads the drivers that it names, with all your rights.",
                "If you would run a program from whoever made it, add --trust.",
            ));
        }
        Ok(Self { replayable, manifest: &launcher.manifest })
    }
}

fn absence(trace: &Trace, filter: &CaptureFilter, captures: Vec<&Capture>) -> Problem {
    const LISTED: usize = 20;
    let name = filter.kernel.as_deref().map_or("KERNEL".to_owned(), quoted);
    let again = format!("Record again: clscope record --capture {name} -- PROGRAM");
    let manifests = || trace.launchers.iter().map(|launcher| &launcher.manifest);
    let (message, fix) = match &filter.kernel {
        _ if trace.launchers.iter().any(|launcher| launcher.live) => {
            ("Captures are ready when the program has ended.".into(), "Try again then.".into())
        }
        _ if manifests().all(|manifest| manifest.captured.is_empty()) => {
            ("This trace was recorded without --capture.".into(), again)
        }
        _ if captures.is_empty() => ("No dispatch was captured.".into(), again),
        None if captures.iter().any(|capture| filter.admits(capture)) => {
            ("Several kernels were captured.".into(), "Choose one with --kernel.".into())
        }
        Some(_) if captures.iter().any(|capture| filter.admits(capture)) => (
            format!("Several captured kernels fit {name}."),
            "Give one's whole name, or the mangled one that --list --json shows.".into(),
        ),
        Some(kernel) if captures.iter().all(|capture| !kernel_name::matches(kernel, &capture.kernel)) => {
            (format!("No dispatch of {kernel} was captured."), again)
        }
        _ => (
            "That dispatch was not captured.".into(),
            format!("Choose another, or record again with --capture {name}:NUMBER."),
        ),
    };
    let held = captures.iter().take(LISTED).map(|capture| {
        format!("captured: {}, dispatch {}, build {}", capture.readable_name(), capture.dispatch.number, capture.build)
    });
    let codes = [Code::NotCaptured, Code::CaptureUnsupported, Code::CaptureTooLarge, Code::CaptureFailed];
    let causes = manifests()
        .flat_map(|manifest| &manifest.problems)
        .filter(|problem| codes.iter().any(|&code| problem.is(code)));
    Problem::error(Code::NotCaptured, message, fix)
        .with_evidence(held.chain(causes.take(LISTED).map(Problem::to_string)))
}
