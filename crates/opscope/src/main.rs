//! The `opscope` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    opscope::run(std::env::args_os()).into()
}
