//! The command line: a thin shell over the library, with one module for each command.

mod check;
mod completions;
mod diff;
mod edit;
mod export;
mod extract;
mod fit;
mod info;
mod lower;
mod overlay;
mod picture;
mod schema;
mod show;
mod sizes;
mod source;
mod style;
mod view;
mod weights;

use std::{ffi::OsString, time::Duration};

use anstyle::AnsiColor;
use clap::{CommandFactory, Parser, Subcommand, builder::Styles};
use opscope_engine::styled::numbers::counted;

use crate::{Result, progress, terminal};

const EXIT_DONE: u8 = 0;
/// The job was done, and found an error, a difference or too little memory.
const EXIT_FOUND: u8 = 1;
const EXIT_FAILED: u8 = 2;

const STYLES: Styles =
    Styles::styled().header(terminal::HEADING).usage(terminal::HEADING).literal(AnsiColor::Cyan.on_default());

const EXAMPLES: &str = "\
Examples:
  opscope model.onnx                        Explore it in the browser
  opscope hf://openai-community/gpt2        The same for a model on the hub, or at https://
  opscope export model.onnx -o model.svg    Draw it; also .png and .pdf
  opscope info model.onnx                   Inputs, outputs, operators and parameters
  opscope check model.onnx                  Find what is broken";

const EXIT_STATUS: &str = "Exit status: 0 if the job was done, 1 if `check` found an error, `diff` a difference or `fit` too little memory, 2 if the job could not be done.";

fn after_help() -> String {
    let formats = opscope_formats::format_list("and");
    format!(
        "{EXAMPLES}\n\nModels: {formats}, also inside gzip or zip. The format is told from the content.\n\n{EXIT_STATUS}"
    )
}

/// See inside neural networks: draw, explain and lower computation graphs.
#[derive(Parser)]
#[command(name = "opscope", bin_name = "opscope", version, styles = STYLES, after_help = after_help())]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print how long each phase took, on standard error
    #[arg(long, global = true, display_order = 900)]
    timings: bool,
}

#[derive(Subcommand)]
enum Command {
    View(view::Args),
    Export(Box<export::Args>),
    Info(info::Args),
    Fit(fit::Args),
    Show(show::Args),
    Check(check::Args),
    Weights(weights::Args),
    Extract(extract::Args),
    Edit(edit::Args),
    Diff(Box<diff::Args>),
    Lower(lower::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

impl Command {
    /// Returns the exit status.
    fn run(self) -> Result<u8> {
        match self {
            Self::View(args) => args.run(),
            Self::Export(args) => args.run(),
            Self::Info(args) => args.run(),
            Self::Fit(args) => return args.run(),
            Self::Show(args) => args.run(),
            Self::Check(args) => return args.run(),
            Self::Weights(args) => args.run(),
            Self::Extract(args) => args.run(),
            Self::Edit(args) => args.run(),
            Self::Diff(args) => return args.run(),
            Self::Lower(args) => args.run(),
            Self::Schema(args) => args.run(),
            Self::Completions(args) => args.run(),
        }?;
        Ok(EXIT_DONE)
    }
}

/// Runs the `opscope` program and returns its exit status. The first argument is the program's name.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let mut args = args.into_iter().map(Into::into).collect();
    view::imply_command(&mut args, &Cli::command());
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(usage) => {
            _ = usage.print();
            return if usage.use_stderr() { EXIT_FAILED } else { EXIT_DONE };
        }
    };
    let (outcome, phases) = progress::watch(|| cli.command.run());
    if cli.timings {
        print_timings(&phases);
    }
    outcome.inspect_err(terminal::fail).unwrap_or(EXIT_FAILED)
}

fn print_timings(phases: &[(&str, Duration)]) {
    for (name, time) in phases {
        terminal::say(terminal::FAINT, "timing", &format!("{:9.2} ms  {name}", time.as_secs_f64() * 1e3));
    }
    if let (bytes, requests @ 1..) = progress::traffic() {
        terminal::say(terminal::FAINT, "fetched", &format!("{bytes} bytes in {}", counted(requests, "request")));
    }
}
