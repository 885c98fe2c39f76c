//! The phases of a job, which the host may show, time, or take as a chance to stop it.

use std::sync::OnceLock;

static LISTENER: OnceLock<fn(&'static str)> = OnceLock::new();

/// Has `listener` called on a job's own thread as each of its phases starts. Only the first listener counts.
///
/// The engine is left sound if it unwinds. Where unwinding aborts, as in WebAssembly, end the worker instead.
pub fn listen(listener: fn(&'static str)) {
    _ = LISTENER.set(listener);
}

/// Ends the current phase and starts the next, such as "laying out".
pub fn phase(name: &'static str) {
    if let Some(listener) = LISTENER.get() {
        listener(name);
    }
}
