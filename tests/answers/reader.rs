//! Puts questions to the `clscope` binary, about copies of two stored traces.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fmt, fs};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

/// In a command, these words stand for the copy of the trace, for that of its baseline, and for an export's path.
pub const TRACE: &str = "TRACE";
pub const BASELINE: &str = "BASELINE";
pub const OUTPUT: &str = "OUTPUT";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// The arguments of `clscope`.
    Command(Vec<String>),
    /// The body of a request to the viewer's server.
    Viewer(Value),
}

impl fmt::Display for Question {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(words) => write!(out, "clscope {}", words.join(" ")),
            Self::Viewer(body) => write!(out, "viewer {body}"),
        }
    }
}

pub struct Reader {
    /// Readers may keep caches in a trace, so they get copies.
    folder: TempDir,
    trace: String,
    baseline: String,
    server: Option<Server>,
}

impl Reader {
    pub fn new(trace: &str, baseline: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let copy = |stored: &str, stem: &str| {
            let name = format!("{stem}.{}", Path::new(stored).extension().unwrap().display());
            assert!(Command::new("cp").args(["-r", stored]).arg(folder.path().join(&name)).status().unwrap().success());
            name
        };
        Self { trace: copy(trace, "new"), baseline: copy(baseline, "old"), folder, server: None }
    }

    pub fn ask(&mut self, question: &Question) -> Value {
        match question {
            Question::Command(words) => self.run(words),
            Question::Viewer(body) => {
                let view = self.clscope(&["view", TRACE, "--against", BASELINE, "--no-open"]);
                self.server.get_or_insert_with(|| Server::start(view)).ask(body)
            }
        }
    }

    fn clscope(&self, words: &[impl AsRef<str>]) -> Command {
        let binary = env::var("CLSCOPE_TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_clscope").into());
        let mut command = Command::new(std::path::absolute(binary).unwrap());
        command.args(words.iter().map(|word| match word.as_ref() {
            TRACE => &self.trace,
            BASELINE => &self.baseline,
            word => word,
        }));
        command.current_dir(&self.folder).env("XDG_CACHE_HOME", self.folder.path().join("cache"));
        command.env("CLSCOPE_CHECK_INVARIANTS", "1").env_remove("CLICOLOR_FORCE");
        command
    }

    fn run(&self, words: &[String]) -> Value {
        let ran = self.clscope(words).output().unwrap();
        let (stderr, export) = (String::from_utf8_lossy(&ran.stderr), self.folder.path().join(OUTPUT));
        // The wording on stderr is free to change. The codes of its problems are not.
        let code = |line| str::strip_prefix(line, "clscope: ")?.split_once("]: ")?.0.split_once('[').map(|it| it.1);
        let mut answer = json!({
            "status": ran.status.code(),
            "problems": BTreeSet::from_iter(stderr.lines().filter_map(code)),
            "stdout": parse(&ran.stdout),
        });
        if export.is_dir() {
            answer["tables"] = tables_in(&export);
            fs::remove_dir_all(export).unwrap();
        } else if export.is_file() {
            answer["file"] = parse(&fs::read(&export).unwrap());
            fs::remove_file(export).unwrap();
        }
        answer
    }
}

/// One JSON document as itself, and anything else as an array of its lines, which are parsed if they are JSON.
fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_else(|_| {
        let line = |line: &str| serde_json::from_str(line).unwrap_or_else(|_| json!(line));
        String::from_utf8_lossy(bytes).lines().map(line).collect()
    })
}

/// The rows of each CSV file, as objects, so that a table may gain columns.
fn tables_in(folder: &Path) -> Value {
    let files = BTreeSet::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    let table = |path: &Path| {
        let mut file = csv::Reader::from_path(path).unwrap();
        let columns = file.headers().unwrap().clone();
        let row = |cells: csv::StringRecord| Value::from_iter(columns.iter().zip(&cells));
        file.records().map(|cells| row(cells.unwrap())).collect()
    };
    Map::from_iter(files.iter().map(|path| (path.file_stem().unwrap().display().to_string(), table(path)))).into()
}

struct Server {
    process: Child,
    address: String,
    token: String,
}

impl Server {
    fn start(mut view: Command) -> Self {
        let (mut process, mut url) =
            (view.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        let part = |at| url.split('/').nth(at).expect("`clscope view` prints its URL").to_owned();
        Self { address: part(2), token: part(3), process }
    }

    fn ask(&self, question: &Value) -> Value {
        let (Self { address, token, .. }, body) = (self, question.to_string());
        let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
        // HTTP/1.0, so that the body is not chunked and ends with the connection.
        let head = format!("POST /{token}/ask HTTP/1.0\r\nHost: {address}\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        let status: u16 = head.split(' ').nth(1).unwrap().parse().unwrap();
        json!({ "status": status, "body": (status == 200).then(|| parse(body.as_bytes())) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
