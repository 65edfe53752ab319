//! Preprocesses a program's sources with the macros that the device's own compiler defines.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use clscope_model::Problem;
use clscope_model::capture::{Recipe, Replayable, Step};
use clscope_model::profile::{SourceFile, read_header, source_name};
use clscope_preprocess::{DeviceMacros, Input, Unit, preprocess};
use clscope_replay::{OrProblem, ReplayDevice};

use crate::cannot_count;

/// The most rounds of questions about the device's macros. Each answer can lead to further ones, in the branches that
/// it opens.
const MOST_ROUNDS: usize = 32;
const LONGEST_ANSWER: usize = 256;

pub struct Sources {
    /// A unit for each part of the recipe that has source. Their tokens' files are indexes into `files`.
    pub units: Vec<Unit>,
    pub files: Vec<SourceFile>,
}

impl Sources {
    pub fn of(replayable: &Replayable, device: &ReplayDevice) -> Result<Self, Problem> {
        let (parts, mut sources) = (replayable.recipe.parts(), Self { units: Vec::new(), files: Vec::new() });
        let read = |path: &Path| replayable.headers.get(path).cloned().or_else(|| read_header(path));
        for Recipe { id, options, step } in &parts {
            let Step::Source { text, headers } = step else { continue };
            let (name, folder) = (source_name(id, parts.len()), &replayable.working_directory);
            let unit = for_device(&Input { source: text, name: &name, options, headers, folder, read: &read }, device)?;
            sources.add(unit);
        }
        Ok(sources)
    }

    pub fn add(&mut self, mut unit: Unit) {
        let mut numbers = Vec::new();
        for file in &unit.files {
            let file = SourceFile::new(file.name.clone(), file.text.clone());
            let known = self.files.iter().position(|known| known.name == file.name && known.text == file.text);
            numbers.push(known.unwrap_or(self.files.len()) as u32);
            self.files.extend(known.is_none().then_some(file));
        }
        unit.tokens.iter_mut().for_each(|token| token.file = numbers[token.file as usize]);
        self.units.push(unit);
    }
}

fn for_device(input: &Input<'_>, device: &ReplayDevice) -> Result<Unit, Problem> {
    let mut macros = DeviceMacros::new();
    let options = preprocess(&Input { source: "", ..*input }, &macros).map_err(cannot_count)?.options;
    for _ in 0..MOST_ROUNDS {
        let unknown = match preprocess(input, &macros) {
            Ok(unit) if unit.unknown.is_empty() => return Ok(unit),
            Err(error) if error.unknown.is_empty() => return Err(cannot_count(error)),
            Ok(unit) => unit.unknown,
            Err(error) => error.unknown,
        };
        let answers = ask(&unknown, &options, device)?;
        macros.extend(unknown.into_iter().zip(answers));
    }
    Err(cannot_count(format!("its conditions still depend on the compiler after {MOST_ROUNDS} rounds of questions")))
}

/// Has a kernel write out what each name, or call, stands for.
fn ask(questions: &BTreeSet<String>, options: &str, device: &ReplayDevice) -> Result<Vec<Option<String>>, Problem> {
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
        cannot_count("the compiler will not say which macros it defines").with_evidence(failure.evidence)
    })?;
    let (kernel, answers) =
        (program.kernel("clscope_ask")?, device.buffer(&vec![0; questions.len() * LONGEST_ANSWER])?);
    kernel.set_buffer(0, &answers)?;
    kernel.launch([0; 3], &[1], None).or_problem("asking for the compiler's macros")?;
    let answer =
        |text: &[u8]| Some(String::from_utf8_lossy(text.strip_prefix(b"=")?).trim_end_matches('\0').to_owned());
    Ok(device.read(&answers)?.chunks(LONGEST_ANSWER).map(answer).collect())
}
