//! Why no seal can be made on this machine, and what to do about it.

use std::io;

use crate::error::{Code, Error};

const WITHOUT: &str = "`--no-seal` runs without one, and holds only an agent that cooperates.";
const APPARMOR: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/// The profile that lets this program, at `path`, make user namespaces where AppArmor restricts them.
pub fn apparmor_profile(path: &std::path::Path) -> String {
    let escape = |c: char| if "\\\"*?[]{}^@".contains(c) { format!("\\{c}") } else { c.into() };
    let path: String = path.to_string_lossy().chars().map(escape).collect();
    include_str!("../../policy/seal/apparmor").replace("/usr/local/bin/ceiling", &path)
}

fn is_set_to(setting: &str, value: &str) -> bool {
    std::fs::read_to_string(setting).is_ok_and(|text| text.trim() == value)
}

fn fix() -> &'static str {
    if is_set_to("/proc/sys/user/max_user_namespaces", "0") {
        "User namespaces are turned off: `sudo sysctl user.max_user_namespaces=15000` turns them on."
    } else if is_set_to("/proc/sys/kernel/unprivileged_userns_clone", "0") {
        "User namespaces are turned off: `sudo sysctl kernel.unprivileged_userns_clone=1` turns them on."
    } else if is_set_to(APPARMOR, "1") {
        "AppArmor restricts user namespaces. This allows them to ceiling alone: `ceiling apparmor | sudo tee \
         /etc/apparmor.d/ceiling && sudo apparmor_parser -r /etc/apparmor.d/ceiling`."
    } else {
        "It takes Linux 5.12 and user namespaces. Docker refuses those unless it is given `--security-opt \
         seccomp=unconfined --security-opt systempaths=unconfined`; in a container, `ceiling install` does without."
    }
}

pub fn of_namespaces(cause: &io::Error) -> Error {
    Code::BadConfig
        .because(format_args!("can't make a seal, since a user namespace was refused: {cause}"))
        .hint(format_args!("{} {WITHOUT}", fix()))
}

pub fn of_mounts(cause: &io::Error) -> Error {
    let refusal = Code::BadConfig.because(format_args!("can't make the mounts of a seal: {cause}"));
    match cause.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported => {
            refusal.hint(format_args!("{} {WITHOUT}", fix()))
        }
        _ => refusal.hint(WITHOUT),
    }
}
