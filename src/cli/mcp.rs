//! `ceiling mcp`: an agent's own commands, as tools. None can approve or grant.

use std::process::Stdio;
use std::time::{Duration, Instant};

use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::check::Checked;
use super::propose::Proposed;
use super::{As, Output};
use crate::client::Client;
use crate::doors::{Gated, Guard, gate};
use crate::error::{Context, Error, Result};
use crate::memory_file;
use crate::policy::ActionType;
use crate::wire::{ProposedAction, RequestElevation, Standing};

/// Serve an agent's tools over MCP, on standard input and output
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    who: As,
}

impl Args {
    pub fn run(self, _: Output) -> Gated<u8> {
        let Some(guard) = Guard::find()? else { return self.who.again_in_a_guard() };
        let server = Server { client: guard.client()?.clone() };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .context("can't start the runtime")?;
        let served = runtime.block_on(async {
            server.serve(rmcp::transport::stdio()).await.context("MCP")?.waiting().await.context("MCP")
        });
        // A tool call may still be waiting for a person.
        runtime.shutdown_background();
        Ok(served.map(|_| 0)?)
    }
}

#[derive(Clone)]
struct Server {
    client: Client,
}

#[derive(Deserialize, JsonSchema)]
struct Check {
    /// A shell line.
    command: String,
    /// Where it would run, if not where the server was started.
    cwd: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Propose {
    action_type: ActionType,
    /// git_commit: {message, all?, paths?}. git_push: {remote?, sourceBranch?, targetBranch?, force?}.
    /// pr_open: {title, body?, sourceBranch?, targetBranch?, remote?, draft?, forge?}. git_merge: {sourceBranch, message?}.
    /// Any other type: {summary?, command?} and whatever else the person should see.
    #[serde(default)]
    payload: Map<String, Value>,
    /// The repository to act in, if not where the server was started.
    cwd: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Wait {
    id: String,
    /// 50 if left out, and at most 3600.
    timeout_seconds: Option<u64>,
}

/// A refusal is a tool's error, which the model reads, and not the protocol's.
fn reply<T>(result: Result<T>) -> Result<Json<T>, String> {
    result.map(Json).map_err(|error| serde_json::to_string(&error).unwrap_or(error.message))
}

#[tool_router]
impl Server {
    /// The mode in force, any elevation and when it ends, the modes that can be asked for, and the latest request.
    #[tool(annotations(read_only_hint = true))]
    async fn get_mode(&self) -> Result<Json<Standing>, String> {
        self.ask(|client| client.get("/api/agent/status")).await
    }

    /// Asks a person for a higher mode, for a time. Changes nothing by itself. Asking again returns the open request.
    #[tool(annotations(read_only_hint = true))]
    async fn request_elevation(
        &self,
        Parameters(asked): Parameters<RequestElevation>,
    ) -> Result<Json<ProposedAction>, String> {
        self.ask(move |client| client.post("/api/agent/elevation-requests", &asked)).await
    }

    /// Says whether a shell line would run, wait for a person or be denied, and why. Runs and files nothing.
    #[tool(annotations(read_only_hint = true))]
    async fn check_command(&self, Parameters(check): Parameters<Check>) -> Result<Json<Checked>, String> {
        reply(own_command(&["check", "--json", "-"], &check.command, check.cwd).await)
    }

    /// Proposes a typed action. git_commit, git_push, pr_open and git_merge are carried out if they may be; any other
    /// type is only decided. If `policy` is require_approval, wait for it, then propose exactly the same again.
    #[tool(annotations(read_only_hint = false))]
    async fn propose_action(
        &self,
        Parameters(propose): Parameters<Propose>,
    ) -> Result<Json<Proposed>, String> {
        let args = ["propose", propose.action_type.into(), "--json", "--wait=0s", "--payload=-"];
        reply(own_command(&args, &Value::Object(propose.payload).to_string(), propose.cwd).await)
    }

    /// Waits until a person answers an action or a request for elevation, or the time is up, and returns its status.
    #[tool(annotations(read_only_hint = true))]
    async fn wait_for_action(
        &self,
        Parameters(wait): Parameters<Wait>,
    ) -> Result<Json<ProposedAction>, String> {
        let deadline = Instant::now() + Duration::from_secs(wait.timeout_seconds.unwrap_or(50).min(3600));
        self.ask(move |client| gate::wait(client, &wait.id, Some(deadline))).await
    }
}

impl Server {
    async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Client) -> Result<T> + Send + 'static,
    ) -> Result<Json<T>, String> {
        let client = self.client.clone();
        reply(tokio::task::spawn_blocking(move || call(&client)).await.context("the call failed").flatten())
    }
}

/// Runs one of our own commands as a child, since a door needs its own directory, streams and signals.
async fn own_command<T: DeserializeOwned>(args: &[&str], input: &str, cwd: Option<String>) -> Result<T> {
    let cwd = cwd.unwrap_or(".".into());
    let mut command =
        tokio::process::Command::new(std::env::current_exe().context("can't find this program")?);
    command
        .args(args)
        .current_dir(&cwd)
        .stdin(memory_file::holding(input.as_bytes())?)
        .stdout(Stdio::piped());
    let printed = command.output().await.context(format_args!("can't start in {cwd}"))?.stdout;
    match serde_json::from_slice::<Error>(&printed) {
        Ok(error) => Err(error),
        Err(_) => serde_json::from_slice(&printed).context("the command gave no answer"),
    }
}

#[tool_handler]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let standing = self
            .client
            .get("/api/agent/status")
            .map_or_else(|why| format!("The mode is unknown: {why}."), |now| super::status::describe(&now));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ceiling", crate::wire::VERSION))
            .with_instructions(format!(
                "Ceiling guards your commands. Ordinary work runs. A held action changes nothing and exits 75: go on with \
                 other work or call wait_for_action, which gives the result if the approval carried it out; otherwise repeat it. {standing} \
                 Call get_mode for the present state."
            ))
    }
}
