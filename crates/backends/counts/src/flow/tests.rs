//! Which parts may be switched. In each case the part is the first that begins on the line marked `// off`.

use clscope_preprocess::{DeviceMacros, Input, preprocess};

use super::taint::{Findings, Hazard, Question, follow};
use crate::plan::{PartKind, Plan};
use crate::syntax::{self, Code};

const HELPERS: &str = "typedef struct { int at; float sum; } Pair; typedef struct { global int *to; } Holder;
    typedef union { int at; float sum; } Either;
    int same(int x) { return x; } void set(int *to, int x) { *to = x; } void wait() { barrier(1); }\n";

fn findings(body: &str, counts: Option<fn(&Plan) -> Vec<u64>>) -> Findings {
    let source = format!(
        "{HELPERS}kernel void k(global int *a, global int *b, local int *l, int n) {{ int g = get_global_id(0), s = 0, i;\n{body} }}"
    );
    let input = Input { source: &source, name: "k", options: "", headers: &[], folder: "/".as_ref(), read: &|_| None };
    let unit = preprocess(&input, &DeviceMacros::new()).unwrap();
    let (plan, _) = syntax::read(&[Code::new(&unit).unwrap()], "k").unwrap();
    let line = source.lines().position(|line| line.contains("// off")).unwrap() as u32 + 1;
    let on_line = || (0..plan.parts.len()).filter(|&part| plan.parts[part].first.line == line);
    let part = on_line().rfind(|&part| matches!(plan.parts[part].kind, PartKind::Loop { .. })).or(on_line().next());
    let switches = Vec::from_iter((0..plan.parts.len()).map(|other| u32::from(Some(other) == part)));
    let counts = counts.map(|counts| counts(&plan));
    let (cells, counts) = (&plan.flow.cells, counts.as_deref());
    follow(&Question { plan: &plan, cells, counts, switches: &switches, traps: true, seeds: &[] })
}

/// The kind of hazard that follows from a loop which changes `s` and `i`.
fn after_loop(rest: &str) -> &'static str {
    hazard(&format!("for (i = 0; i < n; i++) s += a[i]; // off\n{rest}"))
}

fn hazard(body: &str) -> &'static str {
    match findings(body, None).hazards.get(&0) {
        None => "none",
        Some(Hazard::Address(_)) => "address",
        Some(Hazard::GuardedAccess(_)) => "guard",
        Some(Hazard::Loop(_)) => "loop",
        Some(Hazard::Barrier(_)) => "barrier",
        Some(Hazard::Divisor(_)) => "divisor",
        Some(Hazard::Untraceable(_) | Hazard::TooIntricate) => "lost",
    }
}

#[track_caller]
fn assert_all(expected: &str, judge: fn(&str) -> &'static str, cases: &[&str]) {
    let wrong = Vec::from_iter(cases.iter().map(|case| (case, judge(case))).filter(|&(_, found)| found != expected));
    assert_eq!(wrong, []);
}

#[test]
fn a_result_that_is_only_data_is_harmless() {
    let cases = [
        "b[g] = s;",
        "for (i = 0; i < n; i++) b[i] = s;",
        "s = 1; b[s] = 0;",
        "if (s > 0) s = 0; b[g] = s;",
        "if (s > 0) b[g] = 1; else b[g] = 2;",
        "b[g] = 0; if (s > 0) b[g] = 1;",
        "b[same(g)] = same(s);",
        "local Pair p[8]; p[g].sum = s; b[p[g].at] = 0;",
        "int t[2] = {s, s}; b[g] = t[g & 1];",
        "b[g] = sizeof(a[s]);",
    ];
    assert_all("none", after_loop, &cases);
}

#[test]
fn an_address_is_reached_by_any_path() {
    let cases = [
        "b[s] = 0;",
        "b[i] = 0;",
        "*(b + s) = 0;",
        "b += s; *b = 0;",
        "b[same(s)] = 0;",
        "int t; set(&t, s); b[t] = 0;",
        "int t = 0, *p = &t; *p = s; b[t] = 0;",
        "int t = 0; if (s) t = 9; b[t] = 0;",
        "int t = 0; s && (t = 9); b[t] = 0;",
        "int t = 0; switch (s) { case 1: t = 9; } b[t] = 0;",
        "int t = 0; for (int j = 0; j < n; j++) { b[t] = 0; t = s; }",
        "int t = 0; for (int j = 0; j < n; j++) { t = s; if (g) break; t = 0; } b[t] = 0;",
        "int t = 0; for (int j = 0; j < n; j++, b[t] = 0) { t = s; if (g) continue; t = 0; }",
        "int t = s; if (g) goto past; t = 0; past: b[t] = 0;",
        "int t = ({ int u = s; u; }); b[t] = 0;",
        "int2 t = 0; t.x = s; t.y = 0; b[t.x] = 0;",
        "int t = 0; (t) = s; b[t] = 0;",
        "b[l[g]] = 0; l[g] = s;",
        "global int *c = g ? a : b; c[g] = s; l[b[0]] = 0;",
        "Holder h = {b}, k = h; k.to[g] = s; l[b[0]] = 0;",
        "local Either e[8]; e[g].sum = s; b[e[g].at] = 0;",
        "local Pair p[8]; ((local int *)p)[g] = s; b[p[g].at] = 0;",
        "int t[4]; t[s] = 0;",
        "vstore4((int4)(0), s, b);",
        "atomic_inc(b + s);",
        "atomic_add(l, s); b[*l] = 0;",
        "int t; frexp((float)s, &t); b[t] = 0;",
        "int t; asm(\"mov.b32 %0, %1;\" : \"=r\"(t) : \"r\"(s)); b[t] = 0;",
        "async_work_group_copy(l, a, s, 0);",
    ];
    assert_all("address", after_loop, &cases);
}

#[test]
fn a_condition_may_guard_an_access_a_loop_or_a_barrier() {
    let guards = [
        "if (s) b[g + 1] = 0;",
        "if (s) return; b[g] = 0;",
        "s = s ? a[g + 1] : 0;",
        "b[g] = 0; g++; if (s) b[g] = 1;",
        "if (s) b[g] = 1; else b[n] = 2;",
    ];
    assert_all("guard", after_loop, &guards);
    let loops =
        ["while (s > 1) s /= 2;", "for (;;) if (s) break;", "if (s) while (n) n -= g;", "back: if (s--) goto back;"];
    assert_all("loop", after_loop, &loops);
    assert_all(
        "barrier",
        after_loop,
        &["if (s) barrier(1);", "if (s) return; wait();", "if (s) s = work_group_any(g);"],
    );
    assert_eq!([after_loop("b[g] = n / s;"), after_loop("*(global int *)(size_t)n = 0;")], ["divisor", "lost"]);
}

#[test]
fn what_a_part_skips_may_matter_outside_it() {
    assert_eq!(hazard("for (i = 0; i < n; i++) s = a[s]; // off\nb[g] = s;"), "none");
    assert_eq!(hazard("for (i = 0; i < n; i++) if (a[i]) return; // off\nb[g] = 0;"), "guard");
    assert_eq!(hazard("for (;;) {\nfor (i = 0; i < n; i++) if (a[i]) return; // off\n}"), "loop");
    assert_eq!(hazard("l[g] = g;\nfor (i = 0; i < n; i++) barrier(1); // off\nb[l[0]] = 0;"), "address");
    assert_eq!(hazard("s = a[g]; // off\nb[s] = 0;"), "address");
    assert_eq!(hazard("b[g] = 0; // off\nl[b[0]] = 0;"), "address");
    assert_eq!(hazard("s = atomic_inc(l); // off\nb[s] = 0;"), "address");
}

#[test]
fn a_condition_that_went_one_way_is_pinned_to_it() {
    let body = "for (i = 0; i < n; i++) s += a[i]; // off\nif (s) { b[g] = 0; barrier(1); }";
    let always = findings(body, Some(|plan| vec![1; plan.regions.len()]));
    assert!(always.hazards.is_empty() && always.pins.values().map(|pin| (pin.switches, pin.way)).eq([(1, true)]));
    let sometimes = findings(body, Some(|plan| (0..plan.regions.len()).map(|region| 99 - region as u64).collect()));
    assert!(sometimes.pins.is_empty() && matches!(sometimes.hazards[&0], Hazard::GuardedAccess(_)));
}
