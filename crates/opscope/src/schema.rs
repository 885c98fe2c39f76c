//! PyTorch operator schemas.

use std::{fmt, str::FromStr};

use opscope_ops::torch;
use serde::Serialize;

use crate::{
    Error, Result,
    terminal::{self, Cell, FAINT, HEADING, Table},
};

/// The signature of a PyTorch operator. It displays as PyTorch prints it, with defaults as they were written.
///
/// ```
/// let schema: opscope::Schema = "aten::relu_( Tensor(a!) self )->Tensor(a!)".parse()?;
/// assert_eq!(schema.name(), "aten::relu_");
/// assert_eq!(schema.to_string(), "aten::relu_(Tensor(a!) self) -> Tensor(a!)");
/// # Ok::<(), opscope::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema(torch::Schema);

impl FromStr for Schema {
    type Err = Error;

    /// The error names the column and what was expected there.
    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self).map_err(|error: torch::SchemaError| {
            const SHOWN: usize = 40;
            let found: String = text.trim_end().chars().skip(error.column - 1).take(SHOWN).collect();
            let found = if found.is_empty() { "the end".to_owned() } else { format!("'{found}'") };
            Error::new(format!("{error}, but found {found}"))
        })
    }
}

impl Schema {
    /// PyTorch's own schemas for an operator, such as `add`, `aten::add.Tensor` or `torch.ops.aten.add.Tensor`.
    pub fn lookup(operator: &str) -> Vec<Self> {
        let path = operator.trim().trim_start_matches("torch.ops.").replace("::", ".");
        let find = |path: &str| {
            let (namespace, rest) = path.split_once('.')?;
            let (name, overload) = rest.split_once('.').map_or((rest, None), |(name, overload)| (name, Some(overload)));
            let overload = overload.map(|overload| if overload == "default" { "" } else { overload });
            let all = torch::overloads(&format!("{namespace}::{name}")).iter();
            let found: Vec<_> =
                all.filter(|schema| overload.is_none_or(|o| o == schema.overload)).cloned().map(Self).collect();
            (!found.is_empty()).then_some(found)
        };
        find(&path).or_else(|| find(&format!("aten.{path}"))).unwrap_or_default()
    }

    /// The name with its namespace, such as `aten::add`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Empty for an operator's default overload.
    pub fn overload(&self) -> &str {
        &self.0.overload
    }

    /// The line that `opscope schema --json` prints.
    pub fn to_json(&self) -> String {
        let schema = &self.0;
        let document = Document {
            version: 1,
            name: &schema.name,
            overload: &schema.overload,
            arguments: schema.arguments.iter().map(ArgumentRow::new).collect(),
            variadic_arguments: schema.variadic_arguments,
            returns: schema.returns.iter().map(|result| Part::new(&result.name, &result.ty)).collect(),
            variadic_returns: schema.variadic_returns,
            text: schema.to_string(),
        };
        serde_json::to_string(&document).expect("strings and flags always serialise")
    }

    pub(crate) fn styled(&self) -> String {
        let mut table = Table::default();
        let mut row = |name: &str, ty: &torch::SchemaType, default: String, remarks: &[(bool, &str)]| {
            let remarks: Vec<_> = remarks.iter().filter(|(holds, _)| *holds).map(|&(_, remark)| remark).collect();
            table.row(
                [name, &ty.to_string(), &default]
                    .map(Cell::left)
                    .into_iter()
                    .chain([Cell::left(remarks.join(", ")).styled(FAINT)]),
            );
        };
        for torch::Argument { name, ty, default, keyword_only } in &self.0.arguments {
            let default = default.as_ref().map(|default| format!("= {default}")).unwrap_or_default();
            row(name, ty, default, &[(*keyword_only, "keyword only"), (ty.is_written(), "changed in place")]);
        }
        for torch::Return { name, ty } in &self.0.returns {
            row(format!("-> {name}").trim_end(), ty, String::new(), &[]);
        }
        let page = torch::documentation(&torch::operator(self.name(), self.overload()));
        let page = page.map(|page| format!("  {FAINT}{page}{FAINT:#}\n")).unwrap_or_default();
        format!("{HEADING}{}{HEADING:#}\n{table}{page}", terminal::printable(&self.to_string()))
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    name: &'a str,
    overload: &'a str,
    arguments: Vec<ArgumentRow<'a>>,
    variadic_arguments: bool,
    returns: Vec<Part<'a>>,
    variadic_returns: bool,
    text: String,
}

#[derive(Serialize)]
struct ArgumentRow<'a> {
    #[serde(flatten)]
    part: Part<'a>,
    kwarg_only: bool,
    has_default: bool,
    default: Option<String>,
}

impl<'a> ArgumentRow<'a> {
    fn new(argument: &'a torch::Argument) -> Self {
        let default = argument.default.as_ref().map(ToString::to_string);
        let part = Part::new(&argument.name, &argument.ty);
        Self { part, kwarg_only: argument.keyword_only, has_default: default.is_some(), default }
    }
}

#[derive(Serialize)]
struct Part<'a> {
    name: &'a str,
    r#type: String,
    alias: Option<AliasRow<'a>>,
}

#[derive(Serialize)]
struct AliasRow<'a> {
    before: &'a [String],
    after: &'a [String],
    writes: bool,
}

impl<'a> Part<'a> {
    fn new(name: &'a str, ty: &'a torch::SchemaType) -> Self {
        let alias = ty.alias().map(|torch::Alias { before, writes, after }| AliasRow {
            before,
            after: after.as_ref().unwrap_or(before),
            writes: *writes,
        });
        Self { name, r#type: ty.to_string(), alias }
    }
}
