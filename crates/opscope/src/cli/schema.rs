//! `opscope schema`

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use opscope_engine::progress;

use crate::{Error, Result, Schema, output, terminal};

const EXAMPLES: &str = "\
Examples:
  opscope schema 'mine::scale(Tensor(a!) x, *, float by=2.) -> Tensor(a!)'
  opscope schema conv2d                     PyTorch's own schemas of that name
  opscope schema --json < schemas.txt";

/// Parse PyTorch operator schemas, or look them up by name
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Schemas or operator names; without any, one per line of standard input
    #[arg(value_name = "SCHEMA")]
    schemas: Vec<String>,
    /// Print one line of JSON for each schema
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let piped = self.schemas.is_empty() || self.schemas == ["-"];
        let (unit, texts) = if piped { ("line", standard_input()?) } else { ("argument", self.schemas) };
        progress::phase("reading");
        let (mut schemas, mut errors) = (Vec::new(), Vec::new());
        for (number, text) in (1..).zip(&texts).filter(|(_, text)| !piped || !is_blank_or_comment(text)) {
            match read(text) {
                Ok(found) => schemas.extend(found),
                Err(error) => errors.push(error.about(format!("{unit} {number}"))),
            }
        }
        let printed = schemas.iter().map(|schema| if self.json { schema.to_json() + "\n" } else { schema.styled() });
        let text = printed.collect::<Vec<_>>().join(if self.json { "" } else { "\n" });
        if self.json {
            output::write(Path::new("-"), |out| out.write_all(text.as_bytes()))
        } else {
            output::print(&text)
        }?;
        let last = errors.pop();
        errors.iter().for_each(terminal::fail);
        last.map_or(Ok(()), Err)
    }
}

/// A bare name stands for PyTorch's schemas of that name, if it has any.
fn read(text: &str) -> Result<Vec<Schema>> {
    let known = Schema::lookup(text);
    if !known.is_empty() {
        return Ok(known);
    }
    let schema: Schema = text.parse()?;
    if !text.contains('(') {
        terminal::warn([format!("PyTorch has no operator {schema}, so this is only a name")]);
    }
    Ok(vec![schema])
}

fn is_blank_or_comment(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

fn standard_input() -> Result<Vec<String>> {
    if io::stdin().is_terminal() {
        return Err(Error::new("no schema was given").with_hint("pass one in quotes, or pipe in one per line"));
    }
    let bytes = super::source::standard_input()?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.lines().map(str::to_owned).collect())
}
