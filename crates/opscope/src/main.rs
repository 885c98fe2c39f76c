//! The `opscope` program.

use std::{env, panic::resume_unwind, process::ExitCode, thread};

/// As much as the main thread has on Linux and macOS. On Windows it has too little for the limits on nesting.
const STACK_BYTES: usize = 8 << 20;

/// A large model is millions of small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Each phase frees much that the next does not reuse, and a command is over before the usual delay has passed.
    // With no delay at all, buffers that are made in a loop would be paged in again each time.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 1);
    // A table of this many KiB grows by remapping its pages, which leaves no old copy behind.
    mimalloc::option_set(mimalloc::sys::mi_option_remap_threshold, 1024);
    let run = || ExitCode::from(opscope::run(env::args_os()));
    if cfg!(windows) {
        let command = thread::Builder::new().stack_size(STACK_BYTES).spawn(run);
        return command.map_or_else(|_| run(), |command| command.join().unwrap_or_else(|fault| resume_unwind(fault)));
    }
    run()
}
