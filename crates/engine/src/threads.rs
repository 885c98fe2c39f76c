//! Work on other threads. Where there are none, it is done on this one.

use std::{panic, thread};

/// As much as a main thread has: the limits on nesting are set for that.
pub const STACK_BYTES: usize = 8 << 20;

/// A thread that can analyse a model.
pub fn worker() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

/// Does two jobs at once.
pub fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| {
        let helper = worker().spawn_scoped(scope, &second);
        let first = first();
        (
            first,
            helper
                .map_or_else(|_| second(), |helper| helper.join().unwrap_or_else(|fault| panic::resume_unwind(fault))),
        )
    })
}

/// Frees something large on another thread, so that a program that is done need not wait for it.
pub fn discard(value: impl Send + 'static) {
    _ = thread::Builder::new().spawn(move || drop(value));
}
