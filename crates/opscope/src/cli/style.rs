//! The arguments of the `values` and `expression` styles, and of DOT.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use clap::ValueHint;
use serde::Deserialize;

use super::picture::one_of;
use crate::{Error, ExportOptions, Result, Style};

#[derive(clap::Args)]
#[command(next_help_heading = "Styles and DOT")]
pub struct StyleArgs {
    /// What the boxes stand for [default: operators; for DOT of tensor expressions, expression]
    #[arg(long, ignore_case = true, value_parser = one_of::<Style>(Style::NAMED.map(|choice| choice.0)))]
    style: Option<Style>,
    /// Style values: draw the bodies of If, Loop and Scan
    #[arg(long)]
    recursive: bool,
    /// Style values: leave the model's functions out
    #[arg(long)]
    no_functions: bool,
    /// Style values: label and colour as ONNX's net_drawer did
    #[arg(long)]
    net_drawer: bool,
    /// Style values: shapes seen in a run, as {"name": [2, 3]}
    #[arg(long, value_name = "FILE.json", value_hint = ValueHint::FilePath)]
    shapes: Option<PathBuf>,
    /// Style expression: draw this subexpression or name as an input; may repeat
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    cut: Vec<String>,
    /// DOT: put this before every id
    #[arg(long, value_name = "P")]
    prefix: Option<String>,
    /// DOT: set a graph attribute, such as ranksep=0.5; may repeat
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    graph_attr: Vec<(String, String)>,
}

impl StyleArgs {
    pub fn apply(&self, options: ExportOptions) -> Result<ExportOptions> {
        let options = options.recursive(self.recursive).functions(!self.no_functions).net_drawer(self.net_drawer);
        let options = self.style.into_iter().fold(options, ExportOptions::style);
        let options = self.cut.iter().fold(options, ExportOptions::cut);
        let options = self.prefix.iter().fold(options, ExportOptions::prefix);
        let options = self.graph_attr.iter().fold(options, |options, (key, value)| options.graph_attribute(key, value));
        let shapes = self.shapes.as_deref().map(observed_shapes).transpose()?;
        Ok(shapes.into_iter().flatten().fold(options, |options, (name, shape)| options.observed_shape(name, shape)))
    }
}

/// Quotes around the value, as DOT itself would need, are dropped.
fn key_and_value(text: &str) -> Result<(String, String)> {
    let pair = text.split_once('=').map(|(key, value)| (key.trim(), value.trim())).filter(|(key, _)| !key.is_empty());
    let (key, value) = pair.ok_or_else(|| Error::new("write it as KEY=VALUE, such as ranksep=0.5"))?;
    let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    Ok((key.to_owned(), unquoted.unwrap_or(value).to_owned()))
}

type Shapes = BTreeMap<String, Vec<u64>>;

fn observed_shapes(path: &Path) -> Result<Shapes> {
    #[derive(Deserialize)]
    struct Wrapped {
        shapes: Shapes,
    }
    let failed = |error: &dyn std::error::Error| Error::new(error.to_string()).about(path.display());
    let bytes = fs::read(path).map_err(|error| failed(&error))?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let shapes = serde_json::from_str(&text).map(|Wrapped { shapes }| shapes).or_else(|_| serde_json::from_str(&text));
    shapes.map_err(|error| failed(&error).with_hint(r#"give each value's name and shape: {"hidden": [2, 3]}"#))
}
