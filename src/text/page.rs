//! Text that is fitted to where it is going. Colour is taken out again on the way to a pipe.

use std::fmt::Write as _;
use std::io::{self, Write as _};

use anstyle::Style;
use clscope_model::{Problem, Severity};
use terminal_size::{Width, terminal_size_of};

use super::{Table, safe};

pub mod style {
    use anstyle::{AnsiColor, Style};

    pub const PLAIN: Style = Style::new();
    pub const BOLD: Style = Style::new().bold();
    pub const DIM: Style = Style::new().dimmed();
    pub const GOOD: Style = AnsiColor::Green.on_default().bold();
    pub const NOTE: Style = AnsiColor::Cyan.on_default().bold();
    pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
    pub const ERROR: Style = AnsiColor::Red.on_default().bold();
}

const NARROWEST: usize = 30;
const WIDEST_PROSE: usize = 120;

pub struct Page {
    /// The width to fit; `None` for a pipe or a file, where nothing is wrapped or cut.
    width: Option<usize>,
    text: String,
}

impl Page {
    pub fn for_stdout() -> Self {
        Self::new(terminal_size_of(io::stdout()).map(|(width, _)| width), 0)
    }

    /// A page that leaves room for the `clscope:` that starts each line on stderr.
    pub fn for_stderr() -> Self {
        Self::new(terminal_size_of(io::stderr()).map(|(width, _)| width), "clscope: ".len())
    }

    fn new(terminal: Option<Width>, taken: usize) -> Self {
        let width = terminal.map(|Width(width)| width.into()).or_else(|| std::env::var("COLUMNS").ok()?.parse().ok());
        Self { width: width.map(|width: usize| width.saturating_sub(taken).max(NARROWEST)), text: String::new() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn print(&self) -> io::Result<()> {
        anstream::stdout().write_all(self.text.as_bytes())
    }

    /// Leaves one empty line, unless at the top.
    pub fn gap(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    pub fn heading(&mut self, text: &str) -> &mut Self {
        self.gap().styled(style::BOLD, text)
    }

    pub fn line(&mut self, text: &str) -> &mut Self {
        self.styled(style::PLAIN, text)
    }

    pub fn styled(&mut self, style: Style, text: &str) -> &mut Self {
        for line in self.wrap(&safe(text)) {
            let _ = writeln!(self.text, "{style}{line}{style:#}");
        }
        self
    }

    /// A line that must keep its shape, such as source code.
    pub fn verbatim(&mut self, style: Style, text: &str) -> &mut Self {
        let _ = writeln!(self.text, "{style}{}{style:#}", safe(&text.replace('\t', "    ")));
        self
    }

    pub fn labelled(&mut self, style: Style, label: &str, text: &str) -> &mut Self {
        let label = safe(label);
        let wrapped = self.wrap(&format!("{label} {}", safe(text))).join("\n");
        let _ = writeln!(self.text, "{}", wrapped.replacen(&*label, &format!("{style}{label}{style:#}"), 1));
        self
    }

    pub fn problem(&mut self, problem: &Problem) -> &mut Self {
        let style = match problem.severity {
            Severity::Error => style::ERROR,
            Severity::Warning => style::WARNING,
            Severity::Note => style::NOTE,
        };
        self.labelled(style, &format!("{}[{}]:", problem.severity.name(), problem.code), &problem.message);
        for line in &problem.evidence {
            // Source, and the marks under it, must keep their columns.
            let is_source = line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with("| ");
            let line = format!("    {}", line.replace('\t', " "));
            if is_source {
                self.verbatim(style::PLAIN, &line)
            } else {
                self.line(&line)
            };
        }
        self.labelled(style::BOLD, "  fix:", &problem.fix)
    }

    pub fn table(&mut self, table: &Table) -> &mut Self {
        let (lines, footnotes) = table.lines(self.width);
        for (style, line) in lines {
            let _ = writeln!(self.text, "{style}{line}{style:#}");
        }
        footnotes.iter().for_each(|footnote| _ = self.styled(style::DIM, &format!("  {footnote}")));
        self
    }

    fn wrap(&self, text: &str) -> Vec<String> {
        let Some(width) = self.width else { return vec![text.to_owned()] };
        let indent = " ".repeat(text.len() - text.trim_start().len() + 2);
        let options =
            textwrap::Options::new(width.min(WIDEST_PROSE)).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(text, options.subsequent_indent(&indent)).into_iter().map(String::from).collect()
    }
}
