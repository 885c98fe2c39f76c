//! Work on threads of its own, while the caller lets go of the interpreter and listens for Ctrl-C.
//!
//! Each job has its own pool, which ends with it. A forked child thus inherits no pool whose threads are gone, and an
//! interrupted job that has yet to notice holds up no other.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

use opscope::Interrupt;
use pyo3::prelude::*;

use crate::error::{error, from_panic};

/// As much as a main thread has: the limits on nesting are set for that.
const STACK_BYTES: usize = 8 << 20;
const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(20);
/// Lets an interrupted job remove its draft, as the interpreter may be about to exit.
const TIME_TO_CLEAN_UP: Duration = Duration::from_millis(200);
/// What rayon takes to mean one thread for each core.
const ALL_CORES: usize = 0;

pub fn thread() -> thread::Builder {
    thread::Builder::new().name("opscope".into()).stack_size(STACK_BYTES)
}

pub fn run<T: Send + 'static>(py: Python<'_>, job: impl FnOnce() -> T + Send + 'static) -> PyResult<T> {
    run_on(py, ALL_CORES, job)
}

/// For a job that is too small to share.
pub fn run_alone<T: Send + 'static>(py: Python<'_>, job: impl FnOnce() -> T + Send + 'static) -> PyResult<T> {
    run_on(py, 1, job)
}

fn run_on<T: Send + 'static>(py: Python<'_>, threads: usize, job: impl FnOnce() -> T + Send + 'static) -> PyResult<T> {
    let (interrupt, (sender, receiver)) = (Interrupt::default(), mpsc::channel());
    let watcher = interrupt.clone();
    let workers = start(threads, move || _ = sender.send(watcher.watch(job)))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(BETWEEN_SIGNAL_CHECKS) {
                Ok(outcome) => {
                    workers.into_iter().for_each(|worker| _ = worker.join());
                    return outcome.map_err(|payload| from_panic(&*payload));
                }
                Err(RecvTimeoutError::Disconnected) => return Err(from_panic(&"the job ended without a result")),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(Err(signal)) = Python::try_attach(|py| py.check_signals()) {
                interrupt.raise();
                _ = receiver.recv_timeout(TIME_TO_CLEAN_UP);
                return Err(signal);
            }
        }
    })
}

fn start(threads: usize, job: impl FnOnce() + Send + 'static) -> PyResult<Vec<JoinHandle<()>>> {
    let mut workers = Vec::new();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .spawn_handler(|worker| thread().spawn(|| worker.run()).map(|handle| workers.push(handle)))
        .build()
        .map_err(|failure| error(format!("cannot start a thread: {failure}"), None))?;
    pool.spawn(job);
    Ok(workers)
}
