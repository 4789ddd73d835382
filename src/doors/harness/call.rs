//! A tool call, read from any harness's input. Some harnesses run each other's hooks, so all forms are taken.

use std::borrow::Cow;
use std::io::Read;
use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::error::{Code, Context, Error, Result};
use crate::text;
use crate::wire::MAX_BODY;

pub type Fields = Map<String, Value>;

const SHELL_TOOLS: &[&str] = &[
    "bash",
    "shell",
    "shell_command",
    "local_shell",
    "exec_command",
    "run_shell_command",
    "run_terminal_cmd",
    "run_in_terminal",
];
/// These run a `command` only in some of their uses.
const SOMETIMES_SHELL_TOOLS: &[&str] = &["monitor"];
const DIRECTORY_FIELDS: &[&str] = &["workdir", "working_directory", "dir_path", "directory", "cwd"];

pub struct Call {
    /// In lower case. An MCP tool's name may start with its server's.
    pub tool: String,
    /// What the harness says of an MCP tool's server, in lower case: its name, URL or command.
    pub server: String,
    pub args: Fields,
    /// `None` is this process's own.
    pub cwd: Option<PathBuf>,
}

/// The first of these fields that holds text.
pub fn text_of<'a>(fields: &'a Fields, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| fields.get(*name)?.as_str().filter(|text| !text.is_empty()))
}

pub fn bad_input(why: impl std::fmt::Display) -> Error {
    Code::Invalid.because(format_args!("the hook's input {why}"))
}

impl Call {
    pub fn read(input: impl Read) -> Result<Self> {
        let mut bytes = Vec::with_capacity(4096);
        input.take(MAX_BODY as u64 + 1).read_to_end(&mut bytes).context("can't read the hook's input")?;
        if bytes.len() > MAX_BODY {
            return Err(Code::Limit.because("the hook's input is over the limit of 4 MiB"));
        }
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        Self::of(serde_json::from_slice(json).or_code(Code::Invalid, "the hook's input is no JSON object")?)
    }

    fn of(mut input: Fields) -> Result<Self> {
        let root = input.get("workspace_roots").and_then(|roots| roots.get(0)?.as_str());
        let cwd = text_of(&input, &["cwd"]).or(root).map(PathBuf::from);
        let Some(tool) = text_of(&input, &["tool_name", "toolName"]).map(str::to_lowercase) else {
            // Cursor's `beforeShellExecution` has the command at the top.
            let command =
                input.remove_entry("command").ok_or_else(|| bad_input("names no tool or command"))?;
            let args = Fields::from_iter([command]);
            return Ok(Self { tool: "shell".into(), server: String::new(), args, cwd });
        };
        let context = input.get("mcp_context").and_then(Value::as_object).unwrap_or(&input);
        let server = text_of(context, &["mcp_server_name", "server_name", "url", "command"]);
        let server = server.unwrap_or_default().to_lowercase();
        let args = match input.remove("tool_input").or_else(|| input.remove("toolArgs")) {
            Some(Value::Object(args)) => args,
            // JSON inside a string, or the bare text that `apply_patch` takes.
            Some(Value::String(text)) => serde_json::from_str(&text)
                .unwrap_or_else(|_| Fields::from_iter([("input".into(), text.into())])),
            None | Some(Value::Null) => Fields::new(),
            Some(_) => return Err(bad_input("has tool arguments that are no object")),
        };
        let cwd = match text_of(&args, DIRECTORY_FIELDS) {
            Some(own) => Some(cwd.unwrap_or_default().join(own)),
            None => cwd,
        };
        Ok(Self { tool, server, args, cwd })
    }

    pub fn directory(&self) -> PathBuf {
        let here = std::env::current_dir().unwrap_or_default();
        self.cwd.as_ref().map(|cwd| here.join(cwd)).unwrap_or(here)
    }

    /// Whether this is the tool `name`, of whichever server.
    pub fn is(&self, name: &str) -> bool {
        let is_a_server = |start: &str| start.is_empty() || start.ends_with(['_', '-', ':', '.', '/']);
        self.tool.strip_suffix(name).is_some_and(is_a_server)
    }

    /// `None` if the tool is no shell.
    pub fn shell_line(&self) -> Result<Option<Cow<'_, str>>> {
        let command = self.args.get("command").or_else(|| self.args.get("cmd"));
        let is_a_shell = SHELL_TOOLS.contains(&&*self.tool)
            || command.is_some() && SOMETIMES_SHELL_TOOLS.contains(&&*self.tool);
        let line = match command {
            _ if !is_a_shell => return Ok(None),
            Some(Value::String(line)) => Some(line.into()),
            Some(Value::Array(argv)) => {
                let words: Option<Vec<&str>> = argv.iter().map(Value::as_str).collect();
                words.map(|words| text::quoted(&words).into())
            }
            _ => None,
        };
        line.map(Some).ok_or_else(|| bad_input("has no command, as text or as a list of words"))
    }
}
