//! Preprocesses a source with the macros that the device's own compiler defines.

use std::collections::BTreeSet;
use std::fmt::Write;

use clscope_model::Problem;
use clscope_preprocess::{DeviceMacros, Input, Unit, preprocess};

use crate::{OrProblem, ReplayDevice};

/// The most rounds of questions about the device's macros. Each answer can lead to further ones, in the branches that
/// it opens.
const MOST_ROUNDS: usize = 32;
const LONGEST_ANSWER: usize = 256;

/// `refuse` words the problem for a source that cannot be preprocessed.
pub fn preprocess_for(
    device: &ReplayDevice,
    input: &Input<'_>,
    refuse: fn(String) -> Problem,
) -> Result<Unit, Problem> {
    let mut macros = DeviceMacros::new();
    let options =
        preprocess(&Input { source: "", ..*input }, &macros).map_err(|error| refuse(error.to_string()))?.options;
    for _ in 0..MOST_ROUNDS {
        let unknown = match preprocess(input, &macros) {
            Ok(unit) if unit.unknown.is_empty() => return Ok(unit),
            Err(error) if error.unknown.is_empty() => return Err(refuse(error.to_string())),
            Ok(unit) => unit.unknown,
            Err(error) => error.unknown,
        };
        let answers = ask(&unknown, &options, device, refuse)?;
        macros.extend(unknown.into_iter().zip(answers));
    }
    Err(refuse(format!("its conditions still depend on the compiler after {MOST_ROUNDS} rounds of questions")))
}

/// Has a kernel write out what each name, or call, stands for.
fn ask(
    questions: &BTreeSet<String>,
    options: &str,
    device: &ReplayDevice,
    refuse: fn(String) -> Problem,
) -> Result<Vec<Option<String>>, Problem> {
    let mut source = format!(
        "#define CLSCOPE_QUOTE(x) #x\n#define CLSCOPE_VALUE(x) CLSCOPE_QUOTE(x)\n\
         void clscope_say(__global char *to, __constant char *text) {{\n\
             for (int i = 0; i < {LONGEST_ANSWER} - 1 && text[i]; i++) to[i] = text[i];\n}}\n\
         __kernel void clscope_ask(__global char *answers) {{\n"
    );
    for (index, question) in questions.iter().enumerate() {
        let name = question.split('(').next().unwrap_or(question);
        let say = |text: &str| format!("clscope_say(answers + {}, \"=\" {text});", index * LONGEST_ANSWER);
        // The compiler's own tests mean something only in a condition.
        let answer = match (name.starts_with("__has_") || name.starts_with("__is_"), name == question) {
            (true, true) => say("\"1\""),
            (true, false) => format!("#if {question}\n{}\n#else\n{}\n#endif", say("\"1\""), say("\"0\"")),
            _ => say(&format!("CLSCOPE_VALUE({question})")),
        };
        let _ = writeln!(source, "#ifdef {name}\n{answer}\n#endif");
    }
    let program = device.build_text(&(source + "}\n"), &format!("{options} -w"));
    let program = program.map_err(|failure| {
        refuse("the compiler will not say which macros it defines".into()).with_evidence(failure.evidence)
    })?;
    let (kernel, answers) =
        (program.kernel("clscope_ask")?, device.buffer(&vec![0; questions.len() * LONGEST_ANSWER])?);
    kernel.set_buffer(0, &answers)?;
    kernel.launch([0; 3], &[1], None).or_problem("asking for the compiler's macros")?;
    let answer =
        |text: &[u8]| Some(String::from_utf8_lossy(text.strip_prefix(b"=")?).trim_end_matches('\0').to_owned());
    Ok(device.read(&answers)?.chunks(LONGEST_ANSWER).map(answer).collect())
}
