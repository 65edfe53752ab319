//! Tables that sort by a click, and the units that AMD's pages use.

use html_escape::encode_text;

use super::Page;

pub const UNKNOWN: &str = "N/A";

pub fn document(title: &str, body: &str) -> String {
    format!("{}<title>{}</title>\n<h1>{1}</h1>\n{body}", include_str!("page.html"), encode_text(title))
}

pub fn row(tag: &str, cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let cells: String =
        cells.into_iter().map(|cell| format!("<{tag}>{}</{tag}>", encode_text(cell.as_ref()))).collect();
    format!("<tr>{cells}</tr>\n")
}

pub fn table(
    columns: impl IntoIterator<Item = impl AsRef<str>>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let rows: String = rows.into_iter().map(|cells| row("td", cells)).collect();
    format!("<table>\n<thead>{}</thead>\n<tbody>\n{rows}</tbody>\n</table>\n", row("th", columns))
}

/// A page with a table; `None` if there are no rows.
pub fn page(
    name: &'static str,
    title: &str,
    columns: impl IntoIterator<Item = impl AsRef<str>>,
    rows: impl Iterator<Item = Vec<String>>,
) -> Option<Page> {
    let mut rows = rows.peekable();
    rows.peek()?;
    Some(Page { name, html: document(title, &table(columns, rows)) })
}

pub fn milliseconds(ns: Option<f64>) -> String {
    ns.map_or_else(|| UNKNOWN.to_owned(), |ns| format!("{:.5}", ns / 1e6))
}

pub fn size(bytes: Option<u64>) -> String {
    let Some(bytes) = bytes else { return UNKNOWN.to_owned() };
    let unit = [("GB", 30), ("MB", 20), ("KB", 10)].into_iter().find(|&(_, bits)| bytes >> bits > 0);
    unit.map_or_else(
        || format!("{bytes} Byte"),
        |(unit, bits)| format!("{:.2} {unit}", bytes as f64 / (1_u64 << bits) as f64),
    )
}

pub fn megabytes_per_second(bytes: Option<u64>, ns: Option<f64>) -> String {
    let rate = bytes.zip(ns.filter(|&ns| ns > 0.0)).map(|(bytes, ns)| bytes as f64 / f64::from(1 << 20) / ns * 1e9);
    rate.map_or_else(|| UNKNOWN.to_owned(), |rate| format!("{rate:.3}"))
}
