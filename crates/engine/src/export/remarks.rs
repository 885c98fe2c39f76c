//! Warnings for exports that hold less than they seem to.

use opscope_ir::Uses;
use opscope_ops::implied_quantization;
use opscope_view::groups_named;

use super::selection::scope_named;
use crate::{ExportOptions, Format, Model, styled::numbers::counted};

impl Model {
    pub(super) fn remarks(&self, format: Format, options: &ExportOptions) -> Vec<String> {
        if matches!(format, Format::Onnx | Format::Json | Format::Netron | Format::Hidet) {
            return self.unread_weights(format).into_iter().chain(self.lost_quantization(format)).collect();
        }
        let refusal = (format != Format::Dot).then(|| self.inlined().err()).flatten();
        let unexpanded = refusal.map(|refusal| format!("{refusal}, so calls are drawn as operators"));
        options
            .scope
            .iter()
            .filter_map(|name| self.expanded().ambiguous_scope(name, "drawn"))
            .chain(unexpanded)
            .collect()
    }

    /// Hidet's dialect has a place for a weight only among the inputs of a node.
    fn unread_weights(&self, format: Format) -> Option<String> {
        let (main, uses) = (self.ir.main(), (format == Format::Hidet).then(|| Uses::new(&self.ir))?);
        let unread = main.weights.iter().filter(|&&weight| uses.of(weight).is_empty()).count();
        let weights = counted(unread as u64, "weight");
        (unread > 0).then(|| format!("hidet output leaves out {weights} that no operator reads; json keeps them"))
    }

    /// What operators imply is found again when the file is read.
    fn lost_quantization(&self, format: Format) -> Option<String> {
        let implied = matches!(format, Format::Netron | Format::Hidet).then(|| implied_quantization(&self.ir))?;
        let stored =
            self.ir.values.keys().filter(|it| self.ir.quantization(*it).is_some() && !implied.contains_key(it));
        let count = Some(stored.count() as u64).filter(|&count| count > 0)?;
        Some(format!("this JSON leaves out the scales and zero points of {}", counted(count, "value")))
    }

    pub(crate) fn ambiguous_scope(&self, name: &str, fate: &str) -> Option<String> {
        let outline = self.outline();
        let (matches, chosen) = (groups_named(outline, name).ok()?, scope_named(outline, name).ok()?);
        let is_apart = |&&group: &&_| !outline.ancestors(group).any(|outer| outer == chosen);
        let (others, path) = (matches.iter().filter(is_apart).count(), &outline[chosen].path);
        (others > 0).then(|| format!("{} modules match {name:?}; {path} is {fate}", others + 1))
    }
}
