//! How much of a line is read before it is refused.

pub const MAX_LINE: usize = 1 << 20;
pub const MAX_DEPTH: usize = 100;
