//! `opscope completions`

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Result, output};

const EXAMPLES: &str = "\
Examples:
  opscope completions bash > ~/.local/share/bash-completion/completions/opscope
  opscope completions zsh > ~/.zfunc/_opscope
  opscope completions fish > ~/.config/fish/completions/opscope.fish";

/// Print a script that makes your shell complete opscope's commands and flags
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to write the script for
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<()> {
        opscope_engine::progress::phase("writing");
        // The generator panics if a write fails, so it gets a buffer.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "opscope", &mut script);
        output::write(Path::new("-"), |out| out.write_all(&script))
    }
}
