//! The classifiers' only view of the world.

use crate::policy::Triggers;

/// What a classifier may ask about the place where a command would run.
pub trait Surroundings {
    /// A variable of the command's environment.
    fn var(&self, name: &str) -> Option<String>;

    /// A regular file, by a path from the command's directory; `-` is its standard input.
    /// `None` if it can't be read, or isn't known yet.
    fn read(&self, path: &str) -> Option<Vec<u8>>;

    /// The names of the directories in a directory.
    fn directories(&self, _path: &str) -> Vec<String> {
        Vec::new()
    }

    /// Whether a path that [`Self::read`] gave nothing for may still give the command something, as a pipe does.
    fn is_a_stream(&self, path: &str) -> bool {
        path.starts_with("/dev/fd/") || path.starts_with("/proc/")
    }

    fn triggers(&self) -> &Triggers;
}
