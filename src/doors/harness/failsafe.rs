//! A harness lets a call through when its hook crashes or times out, so here both end in a refusal.
#![expect(unsafe_code, reason = "signal handlers")]

use std::ffi::c_int;
use std::sync::OnceLock;

/// With a reason on standard error, this status blocks the call in every harness.
pub const BLOCKS: u8 = 2;

/// Well inside the time-out of the settings in `hooks/`.
const DEADLINE_SECONDS: u32 = 5;
/// A panic ends in `SIGABRT`, as does running out of memory.
const SIGNALS: [c_int; 7] =
    [libc::SIGALRM, libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGTRAP, libc::SIGPIPE];
const STACK_SIZE: usize = 64 << 10;

/// Worded beforehand, because a signal handler may not allocate.
static REFUSALS: OnceLock<Refusals> = OnceLock::new();

struct Refusals {
    late: String,
    crashed: String,
}

pub fn arm(refusal: impl Fn(&str) -> String) {
    REFUSALS.get_or_init(|| Refusals {
        late: refusal("ceiling: no decision was reached in time, so the call was blocked. Try it again."),
        crashed: refusal("ceiling: the hook failed, so the call was blocked."),
    });
    // After an overflow the handler needs a stack of its own.
    let stack = Box::leak(Box::<[u8]>::new_uninit_slice(STACK_SIZE));
    let stack = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: STACK_SIZE };
    // SAFETY: the stack is never freed, zeroes are a valid `sigaction`, and `refuse` is async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = refuse as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaltstack(&stack, std::ptr::null_mut());
        for signal in SIGNALS {
            libc::sigaddset(&mut action.sa_mask, signal);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        // The harness may have started us with some of them blocked.
        libc::sigprocmask(libc::SIG_UNBLOCK, &action.sa_mask, std::ptr::null_mut());
        libc::alarm(DEADLINE_SECONDS);
    }
}

/// Call it before answering: two answers are no valid JSON, which lets a call through.
pub fn end_deadline() {
    // SAFETY: takes no pointer, and can't fail.
    unsafe { libc::alarm(0) };
}

extern "C" fn refuse(signal: c_int) {
    let refusal = match REFUSALS.get() {
        Some(refusals) if signal == libc::SIGALRM => &refusals.late,
        Some(refusals) => &refusals.crashed,
        None => "",
    };
    let write = |fd| {
        // SAFETY: the pointer and the length are those of one live string.
        unsafe { libc::write(fd, refusal.as_ptr().cast(), refusal.len()) > 0 }
    };
    let status = if write(libc::STDOUT_FILENO) {
        0
    } else {
        write(libc::STDERR_FILENO);
        BLOCKS
    };
    // SAFETY: runs no more of our code.
    unsafe { libc::_exit(status.into()) }
}
