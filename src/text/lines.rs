//! `clscope lines`, as text.

use anstyle::Style;
use clscope_model::profile::{Cost, KernelLines, Line, Profile, Region};
use clscope_model::{Problem, Severity, count_of};

use super::units::{bar, large_count, share, time};
use super::{Page, Table, style};

const KERNELS_SHOWN: usize = 3;
/// A kernel with more lines than this shows only those with a cost, and their neighbours.
const SHOWN_WHOLE: usize = 60;
const NEIGHBOURS: usize = 1;
const WORTH_SHOWING: f64 = 0.005;
const BAR_WIDTH: usize = 8;

#[derive(Clone, Copy)]
pub struct View {
    pub every_kernel: bool,
    pub every_line: bool,
    pub asm: bool,
}

pub fn render(page: &mut Page, profile: &Profile, view: View) {
    let (shown, rest) =
        profile.kernels.split_at(profile.kernels.len().min(if view.every_kernel { usize::MAX } else { KERNELS_SHOWN }));
    let mut last_words: Vec<&Problem> = profile.problems.iter().collect();
    for kernel in shown {
        headline(page, kernel);
        for problem in &kernel.problems {
            match problem.severity {
                Severity::Note => last_words.extend((!last_words.contains(&problem)).then_some(problem)),
                _ => _ = page.problem(problem),
            }
        }
        source(page, kernel, view);
        regions(page, kernel, view);
        instructions(page, kernel);
    }
    if profile.kernels.is_empty() {
        page.line("No kernel ran. `clscope report` says why.");
    }
    if !rest.is_empty() {
        let mut table = Table::new(&[
            Table::text("name"),
            Table::number("total"),
            Table::number("samples"),
            Table::text("problem"),
        ]);
        for kernel in rest {
            let problem = kernel.problems.iter().find(|problem| problem.severity != Severity::Note);
            table.row([
                kernel.name.clone(),
                time(kernel.total_ns),
                count_of(kernel.samples, ""),
                problem.map(|problem| problem.code.clone()).unwrap_or_default(),
            ]);
        }
        page.heading("Other kernels, which --kernel NAME or --all shows").table(&table);
    }
    last_words.into_iter().for_each(|problem| _ = page.gap().problem(problem));
}

fn headline(page: &mut Page, kernel: &KernelLines) {
    let build = kernel.build.as_ref().map(|build| format!(" (build {build})")).unwrap_or_default();
    page.heading(&format!("{}{build} on {}", kernel.name, kernel.device));
    let each = time(kernel.total_ns.and_then(|ns| ns.checked_div(kernel.dispatches)));
    let mut facts = format!("{} in {}, {each} each.", time(kernel.total_ns), count_of(kernel.dispatches, "dispatch"));
    if let Some(method) = &kernel.method {
        facts += &format!(" {} by {method}.", count_of(kernel.samples, "sample"));
    }
    if let Some(cycles) = kernel.cycles {
        let how = if kernel.estimated { "estimated from CPU time and clock rate" } else { "by the hardware's counter" };
        facts += &format!(" {} cycles a dispatch on all cores, {how}.", large_count(cycles));
    }
    page.line(&facts);
}

fn heat(share: Option<f64>) -> Style {
    match share.unwrap_or(0.0) {
        0.2.. => style::ERROR,
        0.05.. => style::WARNING,
        _ => style::PLAIN,
    }
}

fn cost_cells(cost: &Cost, estimated: bool) -> [String; 3] {
    let cycles = cost.cycles.map(|cycles| format!("{}{}", if estimated { "~" } else { "" }, large_count(cycles)));
    if cost.share.unwrap_or(0.0) > 0.0 {
        [share(cost.share), time(cost.time_ns), cycles.unwrap_or_default()]
    } else {
        Default::default()
    }
}

fn source(page: &mut Page, kernel: &KernelLines, view: View) {
    let (text, number) = (Table::text, Table::number);
    let columns = [
        number("share"),
        number("time"),
        number("cycles"),
        number("with calls").optional(),
        text(" "),
        number("line"),
        text("source"),
    ];
    let is_whole = view.every_line || kernel.lines.len() <= SHOWN_WHOLE || kernel.samples == 0;
    for lines in kernel.lines.chunk_by(|a, b| a.file == b.file) {
        let is_warm = |line: &Line| line.inclusive_share.unwrap_or(0.0) >= WORTH_SHOWING;
        let is_near_warm = |at: usize| {
            lines[at.saturating_sub(NEIGHBOURS)..].iter().take(at.min(NEIGHBOURS) + 1 + NEIGHBOURS).any(is_warm)
        };
        let (mut table, mut previous) = (Table::new(&columns), None);
        for (_, line) in lines.iter().enumerate().filter(|&(at, _)| is_whole || is_near_warm(at)) {
            if previous.replace(line.line).is_some_and(|previous| previous + 1 < line.line) {
                table.styled_row(style::DIM, ["", "", "", "", "", "⋮", ""].map(String::from));
            }
            let [own, time, cycles] = cost_cells(&line.own, kernel.estimated);
            let with_calls =
                line.inclusive_share.filter(|_| line.inclusive_share > line.own.share).map(share).unwrap_or_default();
            let heat_bar = bar(line.own.share.unwrap_or(0.0), BAR_WIDTH);
            table.styled_row(
                heat(line.own.share),
                [own, time, cycles, with_calls, heat_bar, line.line.to_string(), line.text.replace('\t', "    ")],
            );
        }
        if previous.is_some() {
            page.gap().styled(style::DIM, &format!("  {}", lines[0].file)).table(&table);
        }
    }
}

fn regions(page: &mut Page, kernel: &KernelLines, view: View) {
    let (text, number) = (Table::text, Table::number);
    let mut table = Table::new(&[
        number("share"),
        number("time"),
        number("cycles"),
        number("self"),
        text("total of"),
        text("code"),
    ]);
    let many_files = kernel.lines.iter().any(|line| line.file != kernel.lines[0].file);
    let place = |region: &Region| {
        let file =
            if many_files { format!("{} ", region.file.rsplit('/').next().unwrap_or_default()) } else { String::new() };
        match (region.first_line, region.last_line) {
            (first, last) if first == last => format!("{file}line {first}"),
            (first, last) => format!("{file}lines {first}-{last}"),
        }
    };
    let functions =
        kernel.functions.iter().map(|region| (region, format!("function {}, {}", region.function, place(region))));
    let loops = kernel.loops.iter().map(|region| (region, format!("loop in {}, {}", region.function, place(region))));
    let is_shown = |cost: &Cost| cost.samples > 0 && (view.every_line || cost.share >= Some(WORTH_SHOWING));
    for (region, title) in functions.chain(loops).filter(|(region, _)| is_shown(&region.inclusive)) {
        let code = match region.vector_bits {
            _ if !view.asm => String::new(),
            Some(1..) => format!("vectorised, {} bits", region.vector_bits.unwrap_or(0)),
            _ => "not vectorised".to_owned(),
        };
        table.row(cost_cells(&region.inclusive, kernel.estimated).into_iter().chain([
            share(region.self_share),
            title,
            code,
        ]));
    }
    for unplaced in &kernel.unplaced {
        let title = format!("no line: {}", unplaced.symbol);
        table.styled_row(
            style::DIM,
            cost_cells(&unplaced.cost, kernel.estimated).into_iter().chain([String::new(), title, String::new()]),
        );
    }
    if kernel.samples > 0 {
        page.gap().table(&table);
    }
}

fn instructions(page: &mut Page, kernel: &KernelLines) {
    let (text, number) = (Table::text, Table::number);
    for function in kernel.instructions.chunk_by(|_, next| next.symbol.is_none()) {
        let mut table = Table::new(&[number("samples"), number("line"), number("address"), text("instruction")]);
        for instruction in function {
            let samples = if instruction.samples > 0 { count_of(instruction.samples, "") } else { String::new() };
            let line = instruction.line.map(|line| line.to_string()).unwrap_or_default();
            let part = instruction.samples as f64 / kernel.samples as f64;
            table.styled_row(
                heat(Some(part)),
                [samples, line, format!("{:#x}", instruction.address), instruction.text.clone()],
            );
        }
        let symbol = function[0].symbol.as_deref().unwrap_or_default();
        page.gap().styled(style::DIM, &format!("  {symbol}, the blocks that have samples")).table(&table);
    }
}
