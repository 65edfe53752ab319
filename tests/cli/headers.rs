//! Holds the table of functions against the Khronos headers, by having a C compiler compare them.

use std::fmt::Write;
use std::fs;

use clscope_format::api::{Function, cl};

use crate::support::{Lab, tools};

/// The functions that are newer than some distributions' headers.
const MAY_BE_ABSENT: &str = "clGetKernelSuggestedLocalWorkSize";

fn header(name: &str) -> String {
    fs::read_to_string(format!("/usr/include/CL/{name}.h")).unwrap()
}

/// Each function that a header declares, with its parameters' declarations.
fn prototypes(header: &str) -> Vec<(String, Vec<String>)> {
    let without_comments: String =
        header.split("/*").map(|piece| piece.split_once("*/").map_or(piece, |(_, code)| code)).collect();
    let prototype = |declaration: &str| {
        let (name, rest) = declaration.split_once("CL_API_CALL")?.1.split_once('(')?;
        let (mut depth, mut parameters) = (0, vec![String::new()]);
        for character in rest.chars() {
            depth += i32::from(character == '(') - i32::from(character == ')');
            match character {
                _ if depth < 0 => break,
                ',' if depth == 0 => parameters.push(String::new()),
                _ => parameters.last_mut()?.push(character),
            }
        }
        parameters.retain(|parameter| parameter.trim() != "void");
        Some((name.trim().to_owned(), parameters))
    };
    without_comments.split("\nextern ").skip(1).filter_map(prototype).collect()
}

#[test]
fn every_core_function_has_a_row() {
    need!(tools::file("/usr/include/CL/cl.h"));
    let core = prototypes(&header("cl"));
    assert!(core.len() > 110, "{}", core.len());
    for (name, _) in core {
        assert!(Function::named(&name).any(|function| function.spec().slot.is_some()), "{name}");
    }
}

#[test]
fn slots_widths_and_constants_agree_with_the_headers() {
    need!(tools::file("/usr/include/CL/cl_icd.h"));
    let mut source = String::from(
        "#define CL_TARGET_OPENCL_VERSION 300\n#define CL_ENABLE_BETA_EXTENSIONS\n#include <stddef.h>\n#include <CL/cl_layer.h>\n",
    );
    let mut assert = |condition: String| writeln!(source, "_Static_assert({condition}, \"\");").unwrap();
    for (name, value) in cl::ALL {
        assert(format!("CL_{name} == {value}LL"));
    }
    for function in Function::ALL.iter().filter(|function| function.name() != MAY_BE_ABSENT) {
        if let Some(slot) = function.spec().slot {
            assert(format!("offsetof(cl_icd_dispatch, {}) == {slot} * sizeof(void *)", function.name()));
        }
    }

    let mut compared = 0;
    for (name, parameters) in
        ["cl", "cl_ext", "cl_gl", "cl_egl"].map(header).iter().flat_map(|header| prototypes(header))
    {
        if Function::named(&name).next().is_some() {
            let function = Function::named(&name).find(|function| function.params().len() == parameters.len());
            let function = function.unwrap_or_else(|| panic!("{name} has {} parameters", parameters.len()));
            for (declaration, param) in parameters.iter().zip(function.params()) {
                let declaration = if declaration.contains('[') { "void *array" } else { declaration };
                assert(format!("sizeof(struct {{ {declaration}; }}) == {} /* {name} */", param.kind.width()));
            }
            compared += 1;
        }
    }
    assert!(compared > 150, "{compared}");
    let lab = Lab::new();
    let output = lab.run(&["cc", "-fsyntax-only", "-w", &lab.write("check.c", source)]);
    assert_eq!(output.status, 0, "{}", output.stderr);
}
