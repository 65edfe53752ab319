//! `clscope doctor`'s findings, as text.

use clscope_doctor::Checkup;
use clscope_doctor::bundle::Listing;
use clscope_model::count_of;
use clscope_os::wording;
use clscope_record::diagnose::LoaderKind;

use super::{Page, Table, command_line, style, units};

pub fn render(page: &mut Page, checkup: &Checkup) {
    page.line(&format!("clscope {} on {}", checkup.clscope, checkup.system));
    checkup.environment.iter().for_each(|(name, value)| _ = page.styled(style::DIM, &format!("{name}={value}")));

    page.heading("Loader");
    match &checkup.loader {
        Some(loader) => {
            let (works, how) = match loader.kind {
                LoaderKind::Layered => (true, "takes layers"),
                LoaderKind::Layerless => (true, wording::WITHOUT_LAYERS),
                LoaderKind::TooOld => (false, "is too old"),
                LoaderKind::NotALoader => (false, "is a driver, not a loader"),
            };
            verdict(page, works, &format!("{} {how}", loader.path));
        }
        None => verdict(page, false, "none answers"),
    }

    page.heading("Drivers");
    checkup.drivers.iter().for_each(|driver| verdict(page, driver.platforms.unwrap_or(0) > 0, &driver.to_string()));
    if checkup.drivers.is_empty() {
        page.line("  none is registered in the usual places");
    }

    if !checkup.layers.is_empty() {
        page.heading("Layers");
        checkup.layers.iter().for_each(|layer| verdict(page, layer.trouble.is_none(), &layer.to_string()));
    }

    for check in &checkup.devices {
        let device = &check.device;
        page.heading(&format!("{} ({})", device.name, device.kind));
        page.styled(style::DIM, &format!("  {}, driver {}, {}", device.platform, device.driver, device.version));
        check
            .features
            .iter()
            .for_each(|feature| verdict(page, feature.works, &format!("{:12} {}", feature.name, feature.detail)));
    }

    if let Some(program) = &checkup.program {
        let (calls, dispatches) = (count_of(program.calls, "call"), count_of(program.dispatches, "dispatch"));
        page.heading(&command_line(&program.command));
        verdict(
            page,
            program.status == 0 && program.calls > 0,
            &format!("status {}, with {calls} and {dispatches} recorded", program.status),
        );
    }
    checkup.problems.iter().for_each(|problem| _ = page.gap().problem(problem));
}

pub fn render_bundle(page: &mut Page, bundle: &Listing) {
    let mut table = Table::new(&[Table::text(""), Table::number(""), Table::text("")]);
    for file in &bundle.files {
        table.row([file.name.clone(), units::bytes(file.bytes), file.holds.to_owned()]);
    }
    page.heading(&format!("Wrote {}, which holds", bundle.path)).table(&table);
}

fn verdict(page: &mut Page, works: bool, text: &str) {
    let (style, label) = if works { (style::GOOD, "  yes") } else { (style::WARNING, "  no ") };
    page.labelled(style, label, text);
}
