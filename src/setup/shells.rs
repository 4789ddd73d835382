//! Keeps the shims on PATH in shells whose start-up files set it afresh.

use std::ffi::OsString;
use std::path::Path;

use super::write;
use crate::doors::layout;
use crate::error::{Context, Result};
use crate::seal::rules::harnesses;
use crate::text::quoted;

/// Puts the shims first. Any POSIX shell can read it.
pub(super) const FIRST: &str = "first.sh";
pub(super) const BASH_ENV: &str = "bash_env";
pub(super) const ZSH: &str = "zsh";

pub(super) fn quote(path: impl AsRef<Path>) -> String {
    quoted(&[path.as_ref().to_string_lossy()])
}

pub(super) fn write_files(dir: &Path) -> Result<()> {
    // A file of ours that chained to itself would never end.
    let inherited = |name| std::env::var_os(name).filter(|path| !Path::new(path).starts_with(dir));
    let (shims, first) = (quote(dir.join(layout::SHIMS)), quote(dir.join(FIRST)));
    write(
        &dir.join(FIRST),
        format!("case ${{PATH-}} in {shims}:*) ;; *) PATH={shims}:${{PATH-}}; export PATH ;; esac\n"),
    )?;

    // Bash reads BASH_ENV after the login files. A script that put its own directory ahead keeps it there.
    let theirs = inherited("BASH_ENV").map(|file| format!("if [ -r {0} ]; then . {0}; fi\n", quote(file)));
    let ours = format!("if shopt -q login_shell || [[ :${{PATH-}}: != *:{shims}:* ]]; then . {first}; fi\n");
    write(&dir.join(BASH_ENV), theirs.unwrap_or_default() + &ours)?;

    let zsh = dir.join(ZSH);
    std::fs::create_dir_all(&zsh).context(zsh.display())?;
    let theirs = inherited("ZDOTDIR").map_or("$HOME".into(), quote);
    for file in [".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout"] {
        let chain = format!(
            "ZDOTDIR=${{_ceiling_zdotdir:-{theirs}}}\n[[ ! -r $ZDOTDIR/{file} ]] || . $ZDOTDIR/{file}\n"
        );
        write(
            &zsh.join(file),
            format!("{chain}_ceiling_zdotdir=$ZDOTDIR ZDOTDIR={}\n. {first}\n", quote(&zsh)),
        )?;
    }
    Ok(())
}

/// What keeps each harness from handing its commands to a server that it shares with one outside the guard. A seal
/// hides such a server, so there a harness may keep the one that its background sessions need.
pub(super) fn switches(is_sealed: bool) -> impl Iterator<Item = (&'static str, &'static str)> {
    let needing_them = harnesses().filter(move |harness| !is_sealed || harness.detaches.is_empty());
    needing_them.flat_map(|harness| &harness.switches).map(|(&name, &value)| (name, value))
}

/// The file that takes a POSIX shell into the installed guard in `dir`.
pub(super) fn entry(dir: &Path, tmp: &Path) -> String {
    let hooks = crate::doors::git::hooks_parameter(&dir.join(layout::HOOKS));
    let values = [
        ("guard", quote(dir)),
        ("tmp", quote(tmp)),
        ("hooks", quoted(&[String::from_utf8_lossy(&hooks)])),
        ("prompt", quoted(&[format!(". {}", quote(dir.join(FIRST)))])),
    ];
    let values = values.map(|(name, value)| format!("_ceiling_{name}={value}\n")).concat();
    let switches: String =
        switches(false).map(|(name, value)| format!("export {name}={}\n", quoted(&[value]))).collect();
    format!("{values}{switches}{}unset {}\n", include_str!("env.sh"), super::UNSET.join(" "))
}

pub(super) fn variables(dir: &Path) -> [(&'static str, OsString); 3] {
    // An interactive bash reads no BASH_ENV, but runs this before its first prompt.
    let mut prompt = std::env::var_os("PROMPT_COMMAND").unwrap_or_default();
    prompt.push(format!("\n. {}", quote(dir.join(FIRST))));
    [("BASH_ENV", dir.join(BASH_ENV).into()), ("ZDOTDIR", dir.join(ZSH).into()), ("PROMPT_COMMAND", prompt)]
}
