//! `opscope view`

use std::{
    ffi::OsString,
    io::{IsTerminal, stderr},
    path::{Path, PathBuf},
    thread,
};

use clap::ValueHint;

use super::{overlay::OverlayArgs, source::Reading};
use crate::{Error, OverlayOptions, Result, Viewer, ViewerOptions, output, terminal, viewer};

const EXAMPLES: &str = "\
Examples:
  opscope model.onnx                        The same as `opscope view model.onnx`
  opscope view model.onnx --watch           Follow the file as it is exported again
  opscope view model.onnx --no-browser --port 8000
  opscope view                              Choose a file in the browser";

/// Explore a model in the browser
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The model's file, folder or address, or - for standard input
    #[arg(value_hint = ValueHint::AnyPath)]
    model: Option<PathBuf>,
    /// Listen on this port; 0 picks a free one [default: 7470, or a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Listen on this address [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS")]
    host: Option<String>,
    /// Also answer requests for this host name, such as a proxy's; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Only print the address
    #[arg(long)]
    no_browser: bool,
    /// Reload the model when its file changes
    #[arg(long, requires = "model")]
    watch: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    overlay: OverlayArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let options = self.allow_host.iter().fold(ViewerOptions::new().watch(self.watch), ViewerOptions::allow_host);
        let options = self.host.iter().fold(options, ViewerOptions::host);
        let options = self.port.into_iter().fold(options, ViewerOptions::port).overlay(self.overlay.options());
        let viewer = match self.model.as_deref() {
            None if self.overlay.options() != OverlayOptions::new() => {
                Err(Error::new("an overlay needs a model").with_hint("name the model's file"))
            }
            None => {
                terminal::warn_of_ignored(&self.reading.given_flags(), "no model is named");
                options.serve_empty()
            }
            Some(path) if path != Path::new("-") => options.serve_file(path, &self.reading.options()),
            Some(_) if self.watch => Err(Error::new("standard input cannot be watched").with_hint("name a file")),
            Some(path) => options.serve(self.reading.open(path)?),
        };
        viewer?.run_until_interrupted(|viewer| self.announce(viewer))
    }

    fn announce(&self, viewer: &Viewer) -> Result<()> {
        let url = viewer.url();
        output::print(&format!("{url}\n"))?;
        if stderr().is_terminal() {
            terminal::say(terminal::FAINT, "viewer", "press Ctrl-C to stop");
        }
        terminal::warn(viewer.warnings());
        if viewer.is_public() {
            terminal::warn(["whoever can reach this address can read the model and its weights"]);
        }
        if !self.no_browser {
            thread::spawn(move || terminal::warn(viewer::open_browser(&url).err().map(|error| error.to_string())));
        }
        // The warnings need the shapes, which Ctrl-C should not have to wait for.
        let model = viewer.model();
        _ = opscope_engine::threads::worker()
            .spawn(move || terminal::warn(model.iter().flat_map(|model| model.warnings())));
        Ok(())
    }
}

/// Makes `opscope MODEL` mean `opscope view MODEL`. A word that looks like no file is left to be a mistyped command.
pub fn imply_command(args: &mut Vec<OsString>, commands: &clap::Command) {
    let is_command = |arg: &OsString| arg == "help" || commands.find_subcommand(arg).is_some();
    let is_file =
        |arg: &OsString| arg == "-" || arg.to_string_lossy().contains(['.', '/', '\\']) || Path::new(arg).exists();
    let Some(first) = args.iter().skip(1).find(|arg| *arg != "--timings") else { return };
    let is_flag = first.to_string_lossy().starts_with("--") && first != "--help" && first != "--version";
    if !is_command(first) && (is_flag || is_file(first)) && !args[1..].iter().any(|arg| is_flag && is_command(arg)) {
        args.insert(1, "view".into());
    }
}
