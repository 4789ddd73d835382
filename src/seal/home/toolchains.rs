//! Shows the person's programs: the listed toolchains, the directories on PATH, and what their links lead to.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::seal::layout::Layout;
use crate::seal::rules::RULES;

/// Their links lead nowhere but into the system, and are thousands.
const SYSTEMS_OWN: [&str; 4] = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];
/// Beside a `bin`, each of these says that the directory above is one installation and nothing else.
const MARKS: [&str; 4] = ["pyvenv.cfg", "conda-meta", "lib/node_modules", "release"];
/// Otherwise only these go with the `bin`.
const NEIGHBOURS: [&str; 8] = ["lib", "lib64", "libexec", "include", "share", "boot", "pkg", "src/runtime"];

pub fn show_toolchains(layout: &mut Layout) {
    let person = layout.person;
    for dir in person.existing(&RULES.home.toolchains) {
        layout.show_copy_on_write(&dir, true);
    }
    for dir in person.existing(&RULES.home.caches) {
        layout.show_copy_on_write(&dir, false);
    }

    let on_path = std::env::split_paths(person.search_path())
        .filter(|dir| !SYSTEMS_OWN.iter().any(|own| dir == Path::new(own)));
    for dir in on_path.map(|dir| person.in_home(&dir)).collect::<BTreeSet<_>>() {
        let Some(real) = person.written.resolve(&dir, &[]).filter(|real| real.is_dir()) else { continue };
        if person.home.starts_with(&real) {
            continue;
        }
        show_installation(layout, &real);
        if !layout.walls.shows(&real) || dir != real {
            layout.show_copy_on_write(&dir, true);
        }
        // An agent's link could lead to anything of the person's.
        if !person.written.taints(&real) {
            show_linked_programs(layout, &real);
        }
    }
}

fn show_linked_programs(layout: &mut Layout, dir: &Path) {
    let links = fs::read_dir(dir).into_iter().flatten().flatten();
    for link in links.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
        let Ok(target) = link.path().read_link() else { continue };
        if target.starts_with("/usr") || target.parent() == Some("".as_ref()) {
            continue;
        }
        let Some(program) = layout.person.written.resolve(&link.path(), &[]) else { continue };
        let can_run =
            program.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        if can_run {
            program.parent().into_iter().for_each(|dir| show_installation(layout, dir));
            layout.show(&layout.person.in_home(&dir.join(target)));
        }
    }
}

/// What the programs in `dir` need beside themselves.
pub fn show_installation(layout: &mut Layout, dir: &Path) {
    if layout.walls.shows(dir) {
        return;
    }
    let is_general =
        |prefix: &Path| layout.person.home.starts_with(prefix) || prefix == layout.person.home.join(".local");
    let packages = dir.ancestors().filter(|dir| dir.ends_with("node_modules")).last();
    let prefix = dir.parent().filter(|prefix| dir.ends_with("bin") && !is_general(prefix));
    let parts: Vec<PathBuf> = match (packages, prefix) {
        (Some(packages), _) => vec![packages.into()],
        // A project with a `bin` of its own is no installation.
        (None, Some(prefix)) if prefix.join(".git").exists() => Vec::new(),
        (None, Some(prefix)) if MARKS.iter().any(|mark| prefix.join(mark).exists()) => vec![prefix.into()],
        (None, Some(prefix)) => NEIGHBOURS.iter().map(|name| prefix.join(name)).collect(),
        (None, None) => Vec::new(),
    };
    for part in parts.iter().filter(|part| !part.is_symlink()) {
        layout.show_copy_on_write(part, true);
    }
}
