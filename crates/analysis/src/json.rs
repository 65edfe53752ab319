//! How marked figures appear in JSON: each object that has any gains `figures`, with an entry for each of those keys.

use serde::Serialize;
use serde_json::Value;

/// A row's own keys, and `figures`.
#[derive(Serialize)]
pub struct WithFigures<'a, Row, Figures> {
    #[serde(flatten)]
    row: &'a Row,
    figures: Figures,
}

pub(crate) fn with_figures<'a, Row, Figures>(row: &'a Row, figures: Figures) -> WithFigures<'a, Row, Figures> {
    WithFigures { row, figures }
}

pub(crate) fn each_with_figures<'a, Row, Figures>(
    rows: &'a [Row],
    figures: impl Fn(&Row) -> Figures,
) -> Vec<WithFigures<'a, Row, Figures>> {
    rows.iter().map(|row| with_figures(row, figures(row))).collect()
}

/// Sets each key to null whose entry in `figures` says that it is unknown, at any depth.
pub(crate) fn null_unknowns(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(null_unknowns),
        Value::Object(fields) => {
            let figures = fields.get("figures").and_then(Value::as_object).into_iter().flatten();
            let unknown = figures.filter(|(_, figure)| figure["basis"] == "unknown").map(|(key, _)| key.clone());
            for key in Vec::from_iter(unknown) {
                fields.insert(key, Value::Null);
            }
            let rows = fields.iter_mut().filter(|(key, _)| *key != "figures");
            rows.for_each(|(_, value)| null_unknowns(value));
        }
        _ => {}
    }
}

/// The page's type leaves out the bare keys, so that it can show a figure only by way of `figures`.
#[cfg(feature = "ts")]
impl<Row: ts_rs::TS + 'static, Figures: ts_rs::TS + 'static> ts_rs::TS for WithFigures<'_, Row, Figures> {
    type WithoutGenerics = Self;
    type OptionInnerType = Self;

    fn name(config: &ts_rs::Config) -> String {
        format!("WithFigures<{}, {}>", Row::name(config), Figures::name(config))
    }

    fn inline(config: &ts_rs::Config) -> String {
        Self::name(config)
    }

    fn visit_generics(visitor: &mut impl ts_rs::TypeVisitor) {
        visitor.visit::<Row>();
        visitor.visit::<Figures>();
    }
}
