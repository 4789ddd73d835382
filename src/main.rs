//! Dispatches on the name that the binary was called by, before anything else starts.
//!
//! There is no Rust `main`: its start-up would cost every shimmed call time, and would ignore `SIGPIPE`, which
//! the real tool would then inherit.
#![no_main]

use std::ffi::{OsString, c_char, c_int};

#[expect(unsafe_code, reason = "the C entry point")]
#[unsafe(no_mangle)]
extern "C" fn main(_: c_int, _: *const *const c_char) -> c_int {
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let status = match ceiling::doors::Entry::of_this_process() {
        Some(entry) => entry.enter(&args),
        None => ceiling::cli::main(args),
    };
    // Without Rust's `main`, nothing else flushes standard output.
    let _ = std::io::Write::flush(&mut std::io::stdout());
    status.into()
}
