//! The `opscope` program.

use std::process::ExitCode;

/// A large model is millions of small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    opscope::run(std::env::args_os()).into()
}
