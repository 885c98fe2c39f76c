//! What changed between two models. `text` words it for people, and `picture` draws it.

mod picture;
mod text;
mod union;

use std::fmt;

use opscope_formats::{gguf_architecture, gguf_lineage};
use opscope_ir::{self as ir, NodeId};
use opscope_passes::{
    diff::{self, Change, Comparison, Conversion, Kind, Part, Rules},
    modules::GroupKind,
};
use serde::Serialize;

use crate::{Model, json::document, progress, styled::numbers::counted, threads::both};

/// What changed from one model to another. It displays as the text of `opscope diff --all`.
#[derive(Debug)]
pub struct Diff<'a> {
    old: &'a Model,
    new: &'a Model,
    comparison: Comparison,
    /// For each change, the dotted path of its module.
    modules: Vec<String>,
    warnings: Vec<String>,
}

impl Model {
    /// Compares this model with a newer one, by structure: names and order do not count. Checkpoints compare by name.
    pub fn diff<'a>(&'a self, new: &'a Model, rules: &Rules) -> Diff<'a> {
        progress::phase("comparing");
        let prepare = |model: &'a Model| (&model.expanded().ir, model.expanded().shapes());
        let (before, after) = both(|| prepare(self), || prepare(new));
        let (conversion, left_out) = conversion([before.0, after.0]).unzip();
        let comparison = diff::compare(before, after, conversion.as_ref(), rules);
        let module = |change: &Change| {
            let model = if change.kind == Kind::Removed { self } else { new };
            model.expanded().module_of(change.part)
        };
        let unread = comparison.unread.first().map(|(name, reason)| {
            let count = counted(comparison.unread.len() as u64, "weight");
            format!("the values of {count} were not compared; {name}: {reason}")
        });
        let mut warnings: Vec<_> = match [self, new].map(Model::unexamined_entries) {
            [old, new] if old == new => old.into_iter().collect(),
            each => ["old", "new"]
                .iter()
                .zip(each)
                .filter_map(|(side, it)| Some(format!("in the {side} model, {}", it?)))
                .collect(),
        };
        let between = "the formats differ, so layers and weights are compared, and not the arithmetic between them";
        warnings.extend(left_out.into_iter().chain(comparison.is_by_layers.then(|| between.into())).chain(unread));
        Diff { old: self, new, modules: comparison.changes.iter().map(module).collect(), comparison, warnings }
    }

    /// A weight that no operator reads is in the module that its name implies.
    fn module_of(&self, part: Part) -> String {
        match part {
            Part::Operator(node) | Part::Weight(_, Some(node)) => self.authored_module(node),
            Part::Weight(weight, None) => diff::module_of_weight(&self.ir[weight].name).to_owned(),
            Part::Opset | Part::Input(_) | Part::Output(_) => String::new(),
        }
    }

    pub(crate) fn authored_module(&self, node: NodeId) -> String {
        let outline = self.outline();
        let mut groups = outline.ancestors(outline.group_of(node)).map(|group| &outline[group]);
        let module = groups.find(|group| !group.synthetic && group.kind == GroupKind::Module);
        module.map(|module| module.path.clone()).unwrap_or_default()
    }
}

/// For a GGUF file and a model of another format, with a warning of what is left out.
fn conversion([old, new]: [&ir::Model; 2]) -> Option<(Conversion, String)> {
    let (is_reversed, lineage) = match [old, new].map(|model| gguf_architecture(model).is_some()) {
        [false, true] => (false, gguf_lineage(old, new)),
        [true, false] => (true, gguf_lineage(new, old)),
        _ => return None,
    };
    let warning = match &lineage {
        Ok(_) => "only weights are compared between GGUF and another format, and not settings or operators".to_owned(),
        Err(reason) => format!("only weights of the same name are compared, because {reason}"),
    };
    Some((Conversion { lineage: lineage.unwrap_or_default(), is_reversed }, warning))
}

impl Diff<'_> {
    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.comparison.changes.is_empty()
    }

    /// What could not be compared, such as other entries, or weights whose file is missing.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// The document that `opscope diff --json` prints.
    pub fn to_json(&self) -> String {
        let changes = self.changes().map(|(change, module)| Entry {
            kind: word(change.kind),
            subject: &change.subject,
            message: change.sentence(),
            what: match change.part {
                Part::Opset => "opset",
                Part::Input(_) => "input",
                Part::Output(_) => "output",
                Part::Operator(_) => "operator",
                Part::Weight(..) => "weight",
            },
            module,
            new_name: change.new_name.as_deref(),
            snr_db: change.distance.and_then(|distance| distance.snr()),
            max_difference: change.distance.map(|distance| distance.largest),
        });
        document(Members { changes: changes.collect(), warnings: self.warnings().collect() })
    }

    fn changes(&self) -> impl Iterator<Item = (&Change, &str)> {
        self.comparison.changes.iter().zip(self.modules.iter().map(String::as_str))
    }
}

impl fmt::Display for Diff<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::styled::plain(&self.styled(true)))
    }
}

#[derive(Serialize)]
struct Members<'a> {
    changes: Vec<Entry<'a>>,
    warnings: Vec<&'a str>,
}

#[derive(Serialize)]
struct Entry<'a> {
    kind: &'static str,
    subject: &'a str,
    message: String,
    what: &'static str,
    module: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    new_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snr_db: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_difference: Option<f64>,
}

const KINDS: [Kind; 3] = [Kind::Added, Kind::Removed, Kind::Changed];

fn word(kind: Kind) -> &'static str {
    match kind {
        Kind::Added => "added",
        Kind::Removed => "removed",
        Kind::Changed => "changed",
    }
}
