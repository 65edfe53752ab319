//! Findings, as text.

use clscope_analysis::Place;
use clscope_analysis::advice::{Figure, Finding};

use super::marked::phrase;
use super::units::{bytes, count, rate, share, time};
use super::{Page, shortened, style};

const PLACES_SHOWN: usize = 3;

pub fn render(page: &mut Page, findings: &[Finding], top: usize) {
    if findings.is_empty() {
        return;
    }
    page.heading("Advice");
    for (index, finding) in findings.iter().take(top).enumerate() {
        if index > 0 {
            page.gap();
        }
        page.labelled(style::NOTE, &format!("  {}:", finding.rule.name()), &headline(finding));
        let evidence = finding.evidence.iter().map(|evidence| format!("{} {}", evidence.what, figure(evidence.figure)));
        page.labelled(style::DIM, "    seen:", &evidence.collect::<Vec<_>>().join("; "));
        let mut places: Vec<_> = std::iter::once(&finding.place).chain(&finding.other_places).map(place).collect();
        places.dedup();
        let more = if places.len() > PLACES_SHOWN { "; and more" } else { "" };
        page.labelled(style::DIM, "    at:", &(places[..places.len().min(PLACES_SHOWN)].join("; ") + more));
        page.labelled(style::BOLD, "    fix:", &finding.fix);
    }
    super::sections::more(page, findings.len().saturating_sub(top));
}

pub fn headline(finding: &Finding) -> String {
    let saving = finding.figures().saving_ns;
    let saving = saving.basis().is_known().then(|| format!(" Could save {}.", phrase(&saving, time)));
    format!("{}{}", finding.message, saving.unwrap_or_default())
}

fn figure(figure: Figure) -> String {
    match figure {
        Figure::Count(number) => count(number),
        Figure::Ns(ns) => time(ns),
        Figure::Bytes(number) => bytes(number),
        Figure::Share(part) => share(part),
        Figure::BytesPerSecond(speed) => rate(Some(speed)),
    }
}

pub fn place(place: &Place) -> String {
    let what = match (place.display_name.as_ref().or(place.kernel.as_ref()), place.call, &place.build) {
        (Some(kernel), ..) => format!("kernel {}", shortened(kernel)),
        (None, Some(call), Some(build)) => format!("{call} of {build}"),
        (None, call, _) => call.unwrap_or_default().to_owned(),
    };
    match (place.file.as_ref().zip(place.line), host_line(place)) {
        (Some((file, line)), Some(site)) => format!("{what}, {file}:{line}, from {site}"),
        (Some((file, line)), None) => format!("{what}, {file}:{line}"),
        (None, Some(site)) => format!("{what}, {site}"),
        (None, None) => what,
    }
}

pub fn host_line(place: &Place) -> Option<String> {
    let site = shortened(&place.site.as_ref()?.to_string());
    Some(if place.site_inferred { format!("{site} (probably)") } else { site })
}
