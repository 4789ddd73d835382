//! The variables of a routed guard, and the files in its relay's directory.

/// The relay's URL. `https://HOST/PATH` is `$CEILING_GATEWAY/-/HOST/PATH`.
pub const GATEWAY_VAR: &str = "CEILING_GATEWAY";
/// Names [`SECRET_FILE`]. Harnesses drop a variable that has `KEY` in its name.
pub const AUTH_VAR: &str = "CEILING_GATEWAY_AUTH";
/// What git runs in place of ssh, through a shell.
pub const SSH_COMMAND_VAR: &str = "GIT_SSH_COMMAND";

pub const SECRET_FILE: &str = "secret";
pub const ROUTES_FILE: &str = "routes.json";
pub const CA_FILE: &str = "ca.pem";
pub const SOCKET: &str = "gh.sock";
/// The kernel takes no longer path for a socket.
pub const LONGEST_SOCKET: usize = 107;

/// A path on every forge that the relay answers itself, for `doctor`.
pub const PROBE: &str = ".ceiling-probe";
pub const PROBE_ANSWER: &str = "this request reached the relay";
