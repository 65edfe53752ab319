//! Prints the TypeScript types of the viewer's questions and answers, for `npm --prefix web run types`.

use std::any::TypeId;
use std::collections::{BTreeMap, HashSet};

use clscope_analysis::calls::Inspection;
use clscope_analysis::diff::Comparison;
use clscope_analysis::memory::Listing;
use clscope_analysis::path::PathSegments;
use clscope_index::{Durations, Found, RangeRow, Slice, Source};
use clscope_model::counters::Metric;
use clscope_model::profile::Profile;
use clscope_viewer::{CallContext, CallsPage, EnqueuedRow, Question, StackTime, Summary, TraceState};
use ts_rs::{Config, TS, TypeVisitor};

const HEADER: &str = r#"// Generated from the Rust types, whose comments apply, by `npm run types`. Do not edit.

/** A row without the bare keys of its marked figures, so that those can be shown only with their marks. */
export type WithFigures<Row, Figures> = Omit<Row, keyof Figures> & { figures: Figures };

/** A line's cost, whose mark is in its kernel's `bases`. `figures.ts` puts the two together. */
export type BareCost = { readonly isBare: true } | null;
"#;

/// The answer to each [`Question`].
#[derive(TS)]
#[expect(dead_code, reason = "only the fields' types are used")]
struct Answers {
    summary: Summary<'static>,
    profile: Profile,
    source: Option<Source>,
    /// By track, and by row.
    slices: Vec<Vec<Vec<Slice>>>,
    range: Vec<RangeRow>,
    find: Option<Found>,
    durations: Durations,
    call: Option<Inspection>,
    calls: CallsPage,
    memory: Listing,
    route: PathSegments,
    comparison: Option<Comparison>,
    process_range: Vec<RangeRow>,
    enqueued: Vec<EnqueuedRow>,
    context: Option<CallContext>,
    device_stacks: Vec<StackTime>,
}

/// Gathers the declarations of a type and of all that it refers to.
struct Declarations {
    config: Config,
    seen: HashSet<TypeId>,
    by_name: BTreeMap<String, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if !self.seen.insert(TypeId::of::<T>()) {
            return;
        }
        // Built-in types have no path.
        if T::output_path().is_some() {
            let (name, declaration) = (T::ident(&self.config), without_comments(&T::decl(&self.config)));
            let known = self.by_name.entry(name.clone()).or_insert_with(|| declaration.clone());
            assert_eq!(*known, declaration, "two types are named {name}; give one `ts(rename)`");
        }
        T::visit_dependencies(self);
        T::visit_generics(self);
    }
}

/// Otherwise each reworded comment would make the generated file stale.
fn without_comments(declaration: &str) -> String {
    let code = declaration.split("/**").map(|piece| piece.split_once("*/").map_or(piece, |(_, code)| code));
    Vec::from_iter(code.flat_map(str::split_whitespace)).join(" ")
}

fn main() {
    let config = Config::new().with_large_int("number");
    let mut declarations = Declarations { config, seen: HashSet::new(), by_name: BTreeMap::new() };
    declarations.visit::<(Question, Answers, Metric, TraceState)>();
    println!("{HEADER}");
    declarations.by_name.values().for_each(|declaration| println!("export {declaration}\n"));
    println!("export const METRICS: Array<Metric> = {};", serde_json::json!(Metric::ALL));
}
