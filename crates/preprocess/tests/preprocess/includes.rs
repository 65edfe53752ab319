use clscope_preprocess::{Cause, included_files};

use crate::support::{Build, cause, printed};

#[test]
fn headers_are_sought_embedded_then_beside_then_by_option_then_in_the_folder() {
    let build = Build {
        options: "-I lib/../inc",
        embedded: &[("a.h", "embedded"), ("sub/e.h", "#include \"f.h\""), ("sub/f.h", "sibling")],
        disk: &[
            ("/app/a.h", "wrong"),
            ("/app/deep/b.h", "#include \"c.h\"\n#include <c.h>\n#include \"d.h\""),
            ("/app/deep/c.h", "beside"),
            ("/app/inc/c.h", "option"),
            ("/app/c.h", "wrong"),
            ("/app/d.h", "folder"),
        ],
        ..Build::default()
    };
    let unit = build.run("#include \"a.h\"\n#include <./deep//b.h>\n#include <sub/e.h>").unwrap();
    let found: Vec<_> =
        unit.tokens.iter().map(|token| (&*token.text, &*unit.files[token.file as usize].name)).collect();
    let expected = [
        ("embedded", "a.h"),
        ("beside", "/app/deep/c.h"),
        ("option", "/app/inc/c.h"),
        ("folder", "/app/d.h"),
        ("sibling", "sub/f.h"),
    ];
    assert_eq!(found, expected);
}

#[test]
fn names_may_be_computed_and_tested() {
    let options = "-D PATH=/opt/x-1.2 -D XM2S(x)=#x -D M2S(x)=XM2S(x) -DANGLED=<once.h>";
    let disk = [("/opt/x-1.2/a.h", "a"), ("/app/once.h", "#pragma once\nonce")];
    let source = "#include M2S(PATH/a.h)\n#include ANGLED\n#include \"once.h\"
        #if __has_include(<once.h>) && __has_include(M2S(PATH/a.h)) && !__has_include(\"b.h\")\nyes\n#endif";
    assert_eq!(Build { options, disk: &disk, ..Build::default() }.printed(source), "a once yes");
}

#[test]
fn only_an_angled_header_may_be_the_compilers() {
    assert_eq!(printed("#include <opencl-c.h>"), "#include <opencl-c.h>");
    assert_eq!(cause("#include \"mine.h\""), Cause::MissingHeader("mine.h".into()));
}

#[test]
fn included_files_are_found_in_every_branch_and_past_errors() {
    let build = Build {
        embedded: &[("embedded.h", "#include \"d.h\"")],
        disk: &[
            ("/app/a.h", "#include \"a.h\"\n#include \"b.h\""),
            ("/app/b.h", ""),
            ("/app/c.h", "#if 0\n#include <embedded.h>\n#endif"),
            ("/app/d.h", ""),
            ("/app/e.h", ""),
            ("/app/unused.h", ""),
        ],
        ..Build::default()
    };
    let source = "#if NV && __has_include(<e.h>)\n#include \"a.h\"\n#endif\n#if 0 && __has_include(<b.h>)\n#endif
        #error stop\n#include \"missing.h\"\n#define C \"c.h\"\n#include C\n#undef C\n// #include \"unused.h\"";
    let found: Vec<_> = build.with_input(source, included_files).into_keys().collect();
    assert_eq!(found, ["/app/a.h", "/app/b.h", "/app/c.h", "/app/d.h", "/app/e.h"].map(std::path::PathBuf::from));
}
