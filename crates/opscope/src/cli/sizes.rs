//! The arguments that set a model's sizes.

use crate::OpenOptions;

#[derive(clap::Args)]
pub struct Sizes {
    /// Set a symbolic dimension, such as batch=1; may be repeated
    #[arg(long, value_name = "NAME=N", value_parser = dim, display_order = 700)]
    dim: Vec<(String, u64)>,
    /// Set an input's whole shape, such as image=1,3,224,224; may be repeated
    #[arg(long, value_name = "NAME=N,N,...", value_parser = input_shape, display_order = 701)]
    input_shape: Vec<(String, Vec<u64>)>,
}

impl Sizes {
    pub fn given_flags(&self) -> Vec<&'static str> {
        let flags = [("--dim", self.dim.is_empty()), ("--input-shape", self.input_shape.is_empty())];
        flags.into_iter().filter(|flag| !flag.1).map(|flag| flag.0).collect()
    }

    pub fn apply(&self, options: OpenOptions) -> OpenOptions {
        let options = self.dim.iter().fold(options, |options, (name, length)| options.dim(name, *length));
        self.input_shape.iter().fold(options, |options, (name, shape)| options.input_shape(name, shape.iter().copied()))
    }
}

fn dim(text: &str) -> Result<(String, u64), String> {
    let (name, value) = text.rsplit_once('=').ok_or("write NAME=N, such as batch=1")?;
    Ok((name.trim().to_owned(), length(value)?))
}

/// Also takes `1x3x224x224`, `[1, 3, 224, 224]` and `(8,)`.
fn input_shape(text: &str) -> Result<(String, Vec<u64>), String> {
    let (name, shape) = text.rsplit_once('=').ok_or("write NAME=N,N,..., such as image=1,3,224,224")?;
    let lengths = shape.trim().trim_matches(['[', ']', '(', ')']).trim().split_terminator([',', 'x', 'X', '×']);
    Ok((name.trim().to_owned(), lengths.map(length).collect::<Result<_, _>>()?))
}

fn length(text: &str) -> Result<u64, String> {
    let length = text.trim().parse::<i64>().ok().and_then(|length| u64::try_from(length).ok());
    length.ok_or_else(|| format!("'{}' is not a length: give a whole number, 0 or more", text.trim()))
}
