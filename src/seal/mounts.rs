//! Applies the list of mounts. Each is made while the machine's files can be seen, and put in place once they can't.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD, FileType, Mode, OFlags};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags};
use rustix::process;

use super::dir::{Dir, split};
use super::walls::{Mount, Walls, What};

/// Holds the contents of [`What::File`] until each is mounted.
const STAGE: &str = ".files";

/// The directories that stay writable until [`Unfinished::lock`], so that more can be put in them.
#[must_use]
pub struct Unfinished(Vec<OwnedFd>);

impl Unfinished {
    pub fn lock(self) -> io::Result<()> {
        self.0.iter().try_for_each(|tree| restrict(tree, libc::MOUNT_ATTR_RDONLY, 0))
    }
}

/// Makes the walls' root this process's, with nothing of the old one left in the namespace.
pub fn change_root(walls: &Walls) -> io::Result<Unfinished> {
    mount::mount_change("/", mount::MountPropagationFlags::PRIVATE | mount::MountPropagationFlags::REC)?;
    let mut mounts: Vec<&Mount> = walls.mounts.iter().collect();
    mounts.sort_by_key(|mount| mount.at.components().count());
    let naming =
        |mount: &Mount, why: io::Error| io::Error::new(why.kind(), format!("{}: {why}", mount.at.display()));

    let stage = new_filesystem("tmpfs", &[])?;
    // Before Linux 6.15, only a mount that is attached can be the source of another. It goes with the old root.
    attach(&stage, Dir::open("/".as_ref())?)?;
    rustix::fs::mkdirat(&stage, STAGE, Mode::RWXU)?;
    let mut made = Vec::new();
    for (number, &mount) in mounts.iter().enumerate() {
        made.push((mount, make(&mount.what, &stage, number).map_err(|why| naming(mount, why))?));
    }
    let Some((_, Some(root))) = made.first() else { return Err(io::ErrorKind::InvalidInput.into()) };
    pivot_to(root, &stage)?;

    let mut unfinished = Vec::new();
    for (position, (mount, tree)) in made.into_iter().enumerate() {
        if position > 0 {
            put_in_place(mount, tree.as_ref()).map_err(|why| naming(mount, why))?;
        }
        unfinished.extend(tree.filter(|_| matches!(mount.what, What::Empty)));
    }
    Ok(Unfinished(unfinished))
}

/// `None` for what needs no mount.
fn make(what: &What, stage: &OwnedFd, number: usize) -> io::Result<Option<OwnedFd>> {
    Ok(Some(match what {
        What::ReadOnly(from) => copy_of(CWD, from, libc::MOUNT_ATTR_RDONLY)?,
        What::Writable(from) => copy_of(CWD, from, libc::MOUNT_ATTR_NODEV)?,
        What::CopyOnWrite { from, changes, is_needed } => match overlay(from, changes) {
            Ok(tree) => tree,
            Err(_) if *is_needed => copy_of(CWD, from, libc::MOUNT_ATTR_RDONLY)?,
            Err(_) => return Ok(None),
        },
        What::Empty => new_filesystem("tmpfs", &[("mode", "755")])?,
        What::Scratch => new_filesystem("tmpfs", &[("mode", "700")])?,
        What::File(content) => {
            let name = Path::new(STAGE).join(number.to_string());
            let flags = OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC;
            File::from(rustix::fs::openat(stage, &name, flags, Mode::RUSR | Mode::WUSR)?)
                .write_all(content)?;
            copy_of(stage, &name, libc::MOUNT_ATTR_RDONLY)?
        }
        What::Link(_) => return Ok(None),
        What::Processes => new_filesystem("proc", &[])?,
        What::Terminals => new_filesystem("devpts", &[("ptmxmode", "666"), ("mode", "620")])?,
    }))
}

fn put_in_place(mount: &Mount, tree: Option<&OwnedFd>) -> io::Result<()> {
    let (parent, name) = split(&mount.at)?;
    match (tree, &mount.what) {
        (None, What::Link(target)) => {
            let parent = Dir::make(parent)?;
            let _ = rustix::fs::unlinkat(&parent, name, AtFlags::empty());
            match rustix::fs::symlinkat(target, &parent, name) {
                // The agent has made a directory of that name in its home.
                Err(rustix::io::Errno::EXIST) => Ok(()),
                made => Ok(made?),
            }
        }
        (None, _) => Ok(()),
        (Some(tree), What::Processes) => {
            attach(tree, Dir::make(&mount.at)?).and_then(|()| protect_kernel(&mount.at))
        }
        (Some(tree), _) if FileType::from_raw_mode(rustix::fs::fstat(tree)?.st_mode).is_dir() => {
            attach(tree, Dir::make(&mount.at)?)
        }
        (Some(tree), _) => attach(tree, Dir::make(parent)?.file_to_cover(name)?),
    }
}

/// The kernel's settings go by the uid alone, so root could write them with no capability.
fn protect_kernel(proc: &Path) -> io::Result<()> {
    if !process::geteuid().is_root() {
        return Ok(());
    }
    for entry in fs::read_dir(proc)? {
        let (entry, is_a_process) = entry.map(|entry| (entry.path(), entry.file_name() == "1"))?;
        let about = entry.symlink_metadata()?;
        if !is_a_process && (about.is_dir() || about.is_file() && about.permissions().mode() & 0o200 != 0) {
            let place = rustix::fs::open(&entry, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
            attach(&copy_of(CWD, &entry, libc::MOUNT_ATTR_RDONLY)?, place)?;
        }
    }
    Ok(())
}

/// A file that was handed down to be read, as by `<`, could be opened again through `/proc`, and written. This opens
/// it on a read-only mount instead. `None` for any other descriptor.
pub fn only_to_read(descriptor: BorrowedFd) -> io::Result<Option<File>> {
    let link = |descriptor: BorrowedFd| format!("/proc/self/fd/{}", descriptor.as_raw_fd());
    let (about, flags) = (fs::metadata(link(descriptor))?, rustix::fs::fcntl_getfl(descriptor)?);
    let could_be_written = about.uid() == process::geteuid().as_raw()
        || rustix::fs::access(link(descriptor), Access::WRITE_OK).is_ok();
    if !about.is_file()
        || about.nlink() == 0
        || flags.intersects(OFlags::WRONLY | OFlags::RDWR)
        || !could_be_written
    {
        return Ok(None);
    }
    let tree = copy_of(CWD, &fs::read_link(link(descriptor))?, libc::MOUNT_ATTR_RDONLY)?;
    let mut file = File::open(link(tree.as_fd()))?;
    file.seek(SeekFrom::Start(rustix::fs::tell(descriptor)?))?;
    Ok(Some(file))
}

fn pivot_to(root: &OwnedFd, stage: &OwnedFd) -> io::Result<()> {
    attach(root, rustix::fs::openat(stage, STAGE, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)?;
    // The old root lands on top of the new one, and the stage on top of that. Both are taken away from there.
    process::fchdir(root)?;
    process::pivot_root(".", ".")?;
    mount::unmount(".", mount::UnmountFlags::DETACH)?;
    mount::unmount(".", mount::UnmountFlags::DETACH)?;
    Ok(process::chdir("/")?)
}

fn attach(tree: &OwnedFd, place: impl AsFd) -> io::Result<()> {
    let by_descriptors = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(tree, "", place, "", by_descriptors)?)
}

/// With all that is mounted below it. No link is followed, since an agent that runs may have just made it.
fn copy_of(dir: impl AsFd, path: &Path, attributes: u64) -> io::Result<OwnedFd> {
    let flags =
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let source = super::dir::open(dir, path, OFlags::PATH)?;
    let tree = mount::open_tree(source, "", flags | OpenTreeFlags::AT_EMPTY_PATH)?;
    restrict(&tree, attributes | libc::MOUNT_ATTR_NOSUID, libc::AT_RECURSIVE)?;
    Ok(tree)
}

fn new_filesystem(kind: &str, options: &[(&str, &str)]) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for &(name, value) in options {
        match value {
            "" => mount::fsconfig_set_flag(&context, name)?,
            _ => mount::fsconfig_set_string(&context, name, value)?,
        }
    }
    mount::fsconfig_create(&context)?;
    let devices = if kind == "devpts" { MountAttrFlags::empty() } else { MountAttrFlags::MOUNT_ATTR_NODEV };
    Ok(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_NOSUID | devices)?)
}

fn overlay(from: &Path, changes: &Path) -> io::Result<OwnedFd> {
    // A volatile mount doesn't flush the whole disk when it ends, but leaves a note that stops the next one.
    let note = changes.join("work/work/incompat");
    let _ = fs::set_permissions(changes.join("work/work"), fs::Permissions::from_mode(0o700));
    let _ = fs::remove_dir_all(note);
    // By descriptor, since `:` and `,` in a path would be read as a list.
    let dirs = [Dir::open(from)?, Dir::make(&changes.join("upper"))?, Dir::make(&changes.join("work"))?];
    let [lower, upper, work] =
        dirs.each_ref().map(|dir| format!("/proc/self/fd/{}", dir.as_fd().as_raw_fd()));
    let options = [
        ("lowerdir", &*lower),
        ("upperdir", &upper),
        ("workdir", &work),
        ("userxattr", ""),
        ("volatile", ""),
    ];
    new_filesystem("overlay", &options)
}

#[expect(unsafe_code, reason = "rustix has no mount_setattr")]
fn restrict(tree: &OwnedFd, attr_set: u64, depth: libc::c_int) -> io::Result<()> {
    let wanted = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (flags, size) = (libc::AT_EMPTY_PATH | depth, size_of_val(&wanted));
    // SAFETY: both pointers outlive the call, and the size is that of the structure.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree.as_raw_fd(), c"".as_ptr(), flags, &raw const wanted, size)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
