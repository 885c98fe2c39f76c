//! Putting off Ctrl-C while there are files that it would leave behind.
//!
//! Only a signal that would end the process is touched, and only for that time. The crates for signals install their
//! handlers for good, which a library must not.

use std::{
    io,
    sync::atomic::{AtomicI32, Ordering},
};

/// The signal that has arrived and waits, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// While one of these lives, a signal waits. It takes effect when the last is dropped.
pub struct Deferral(());

impl Deferral {
    pub fn new() -> Self {
        #[cfg(unix)]
        unix::hold();
        Self(())
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        #[cfg(unix)]
        unix::release();
    }
}

/// Fails if a signal waits, so that the job cleans up and lets it take effect.
pub fn check() -> io::Result<()> {
    if PENDING.load(Ordering::Relaxed) == 0 { Ok(()) } else { Err(io::Error::other("interrupted")) }
}

#[cfg(unix)]
#[expect(unsafe_code)]
mod unix {
    use std::{
        mem, ptr,
        sync::{Mutex, PoisonError, atomic::Ordering},
    };

    use libc::{SIG_DFL, SIGHUP, SIGINT, SIGTERM, c_int, sighandler_t};

    use super::PENDING;

    static HOLDERS: Mutex<usize> = Mutex::new(0);

    extern "C" fn note(signal: c_int) {
        PENDING.store(signal, Ordering::Relaxed);
    }

    pub fn hold() {
        let mut holders = HOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        *holders += 1;
        replace_handlers(SIG_DFL, note as *const () as sighandler_t);
    }

    pub fn release() {
        let mut holders = HOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        *holders -= 1;
        if *holders == 0 {
            replace_handlers(note as *const () as sighandler_t, SIG_DFL);
            match PENDING.swap(0, Ordering::Relaxed) {
                0 => {}
                // SAFETY: raising a signal has no preconditions.
                signal => _ = unsafe { libc::raise(signal) },
            }
        }
    }

    fn replace_handlers(old: sighandler_t, new: sighandler_t) {
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            // SAFETY: all zeros is a valid `sigaction`, and our handler only stores to an atomic.
            unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                if libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == old {
                    (action.sa_sigaction, action.sa_flags) = (new, libc::SA_RESTART);
                    libc::sigaction(signal, &action, ptr::null_mut());
                }
            }
        }
    }
}
