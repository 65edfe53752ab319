//! Names picked out of OpenCL C, to make messages friendlier. Macros can hide them.

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Each kernel's name, and the text after the opening bracket of its parameters.
fn kernels(source: &str) -> impl Iterator<Item = (&str, &str)> {
    const LONGEST_HEAD: usize = 400;
    source.match_indices("kernel").filter_map(|(start, keyword)| {
        let (before, after) = (source[..start].trim_end_matches('_'), &source[start + keyword.len()..]);
        let is_keyword = !before.ends_with(is_in_name) && after.starts_with(char::is_whitespace);
        let head = after[..after.floor_char_boundary(LONGEST_HEAD)].split([';', '{']).next().filter(|_| is_keyword)?;
        let name_start = head.find("void")? + "void".len();
        let bracket = name_start + head[name_start..].find('(')?;
        let name = head[name_start..bracket].trim();
        (!name.is_empty() && name.chars().all(is_in_name)).then(|| (name, &after[bracket + 1..]))
    })
}

pub fn kernel_names(source: &str) -> impl Iterator<Item = &str> {
    kernels(source).map(|(name, _)| name)
}

pub fn parameter_names<'a>(source: &'a str, kernel: &str) -> Option<Vec<&'a str>> {
    let (_, rest) = kernels(source).find(|(name, _)| *name == kernel)?;
    let parameters = rest.split(')').next().filter(|list| !list.contains(['(', '#', '/']))?;
    parameters.split(',').map(|parameter| parameter.rsplit(|c| !is_in_name(c)).find(|word| !word.is_empty())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str =
        "// a kernel that adds\nvoid my_kernel (int x);\n__kernel void add(__global const float *a,\n int n ) {}
        kernel __attribute__((reqd_work_group_size(8, 1, 1))) void scale (global float* out /* , in */) {}";

    #[test]
    fn kernels_and_their_parameters_are_found() {
        assert!(kernel_names(SOURCE).collect::<Vec<_>>().ends_with(&["add", "scale"]));
        assert_eq!(parameter_names(SOURCE, "add"), Some(vec!["a", "n"]));
    }

    #[test]
    fn a_doubtful_list_gives_no_names() {
        assert_eq!(parameter_names(SOURCE, "scale"), None);
    }
}
