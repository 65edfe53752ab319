//! Completion scripts in their shells, and the man page in groff.

use crate::support::{Lab, assert_contains, tools};

fn saved(lab: &Lab, arguments: &[&str]) -> String {
    let output = lab.clscope(arguments);
    assert_eq!((output.status, output.stdout.contains("internal")), (0, false), "{output:?}");
    lab.write("saved", output.stdout)
}

#[test]
fn bash_completes_a_format() {
    let lab = Lab::new();
    let script = format!(
        "source {}; COMP_WORDS=(clscope export --to p) COMP_CWORD=3; _clscope clscope p --to; echo ${{COMPREPLY[@]}}",
        saved(&lab, &["completions", "bash"])
    );
    assert_eq!(lab.run(&["bash", "-c", &script]).stdout, "perfetto parquet\n");
}

#[test]
fn fish_completes_an_option() {
    let (fish, lab) = (need!(tools::on_path("fish")), Lab::new());
    let home = lab.path("");
    let script = format!("source {}; complete -C 'clscope diff --fa'", saved(&lab, &["completions", "fish"]));
    assert_contains(&lab.set("HOME", &home).run(&[&fish, "--no-config", "-c", &script]).stdout, &["--fail-over\t"]);
}

#[test]
fn zsh_accepts_its_script() {
    let (zsh, lab) = (need!(tools::on_path("zsh")), Lab::new());
    let script = format!(
        "autoload compinit; compinit -uD; source {}; echo $_comps[clscope]",
        saved(&lab, &["completions", "zsh"])
    );
    let output = lab.run(&[&zsh, "-fc", &script]);
    assert_eq!((&*output.stdout, &*output.stderr), ("_clscope\n", ""));
}

#[test]
fn the_man_page_has_every_command_and_no_fault() {
    let (groff, lab) = (need!(tools::on_path("groff")), Lab::new());
    let page = lab.run(&[&groff, "-man", "-Tascii", "-P-cbou", "-ww", &saved(&lab, &["man"])]);
    assert_eq!(page.stderr, "");
    assert_contains(&page.stdout, &["CLSCOPE RECORD", "CLSCOPE DIFF", "--fail-over", "clscope demo", "EXIT STATUS"]);
}
