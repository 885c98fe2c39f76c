//! Stopping a job from another thread, for a host that outlives Ctrl-C.

use std::{
    cell::RefCell,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

thread_local! {
    static CURRENT: RefCell<Option<Interrupt>> = const { RefCell::new(None) };
}

/// A request to stop. It serves the Python package, and is no part of this crate's stable API.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<Mutex<bool>>);

impl Interrupt {
    /// Does `job` on this thread. It fails if the job panics or is stopped.
    pub fn watch<T>(&self, job: impl FnOnce() -> T) -> thread::Result<T> {
        crate::progress::listen();
        let outer = CURRENT.replace(Some(self.clone()));
        let outcome = panic::catch_unwind(AssertUnwindSafe(job));
        CURRENT.set(outer);
        outcome
    }

    /// Stops the job at its next phase or write. Once this returns, it replaces no file.
    pub fn raise(&self) {
        *self.lock() = true;
    }

    fn lock(&self) -> MutexGuard<'_, bool> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Takes a short step that cannot be undone, or unwinds if this thread's job has been stopped.
pub fn unless_raised<T>(step: impl FnOnce() -> T) -> T {
    let current = CURRENT.with_borrow(Clone::clone);
    let is_raised = current.as_ref().map(Interrupt::lock);
    if is_raised.as_deref() == Some(&true) && !thread::panicking() {
        // Unlike a panic, this prints nothing.
        panic::resume_unwind(Box::new("interrupted"));
    }
    step()
}

/// Unwinds if this thread's job has been stopped.
pub fn check() {
    unless_raised(|| ());
}
