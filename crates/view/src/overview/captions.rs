//! What a box or frame says it is. A recognised part is titled by what it is, and keeps its author's name in small print.

use opscope_ir::{Category, DType, NodeId};
use opscope_passes::{
    modules::{Group, GroupId, GroupKind, is_container},
    patterns::{Description, Part, part::Convolution},
};

use super::{Overview, folding::Unit};
use crate::{Card, Row, Tint, legible, text};

/// Phrases share a line while it stays this short.
const LINE: usize = 40;
/// How many kinds of operator a group that is nothing known is summed up by.
const NAMED_OPERATORS: usize = 3;

/// Phrases as lines, with a dot between neighbours.
pub(super) fn lines(phrases: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for phrase in phrases.into_iter().filter(|phrase| !phrase.is_empty()).map(|phrase| legible(&phrase, LINE + 8)) {
        match lines.last_mut().filter(|line| line.chars().count() + phrase.chars().count() + 3 <= LINE) {
            Some(line) => *line = format!("{line} · {phrase}"),
            None => lines.push(phrase),
        }
    }
    lines
}

/// Sets the subtitle, and further lines if the phrases need them.
pub(super) fn write(card: &mut Card, phrases: Vec<String>) {
    let mut lines = lines(phrases).into_iter();
    card.subtitle = lines.next().unwrap_or_default();
    card.rows.splice(0..0, lines.map(|value| Row { key: String::new(), value }));
}

impl Overview<'_> {
    /// Rewords the card of a node that is a part on its own. An activation's says all already.
    pub(super) fn name_part(&self, card: &mut Card, node: NodeId) {
        let Some(part) = self.outline.part_of(node) else { return };
        card.part = Some(part.clone());
        if !matches!(**part, Part::Activation { .. }) {
            let Description { title, mut details } = part.describe();
            details.extend(self.precision(&[node]));
            (card.title, card.tint) = (legible(&title, 44), Tint::Category(part.category()));
            card.rows.retain(|row| row.key == "cost");
            write(card, details);
        }
    }

    /// What a unit is, and its settings.
    pub(super) fn description(&self, unit: Unit) -> Description {
        let (group, mut description) = (&self.outline[unit.inner], self.outline.describe(unit.inner));
        match group.part.as_deref() {
            Some(Part::Convolution(layer)) if layer.normalization.is_none() && self.is_folded(unit) => {
                let folded = Convolution { normalization: Some("BatchNorm"), ..layer.clone() };
                description = Part::Convolution(folded).describe();
            }
            Some(_) => {}
            None => description.title = self.heading(unit).1,
        }
        if group.part.as_ref().is_some_and(|part| !part.is_compound()) {
            description.details.extend(self.precision(self.outline.visible(unit.inner)));
        }
        description.details.extend(self.sharing(unit));
        description
    }

    /// Whether the file says that a convolution is a batch normalization too, which an exporter folded into it.
    fn is_folded(&self, unit: Unit) -> bool {
        let first = self.outline.group_of(self.outline.visible(unit.inner)[0]);
        self.outline[first].class.contains("BatchNorm")
    }

    /// The type of a layer's weight, unless it is the usual one.
    fn precision(&self, nodes: &[NodeId]) -> Option<String> {
        let (model, roles) = (self.facts.model, self.facts.roles);
        let inputs = nodes.iter().flat_map(|&node| model[node].present_inputs());
        let weights = inputs.filter_map(|value| model.weight(roles.stored(value)?)).filter(|it| it.dims().len() > 1);
        let weight = weights.filter(|it| it.dtype() != DType::Int64).max_by_key(|it| it.elements())?;
        (weight.dtype() != DType::Float32)
            .then(|| text::weight(weight).split(' ').next().unwrap_or_default().to_owned())
    }

    /// How the instances of repeats within repeats stand to each other.
    fn sharing(&self, unit: Unit) -> Option<String> {
        let mut repeats =
            unit.groups(self.outline).map(|id| &self.outline[id]).filter(|it| it.kind != GroupKind::Module);
        let (inner, outer) = (repeats.next()?, repeats.next()?);
        (outer.parameters == inner.parameters && inner.parameters > self.outline[unit.inner].parameters)
            .then(|| format!("{} layers, used {} times", inner.children.len(), outer.children.len()))
    }

    /// The name under which the source program knows a part, if any.
    pub(super) fn author_name(&self, unit: Unit) -> Option<String> {
        let outline = self.outline;
        let is_named = |id: GroupId| !outline[id].synthetic && outline[id].parent.is_some();
        if unit.groups(outline).any(is_named) {
            return Some(self.heading(unit).0);
        }
        let mut layers = outline.subgroups(unit.inner).filter(|&id| self.has_learned_weights(id));
        let first = layers.next()?;
        let is_chain = matches!(outline[unit.inner].part.as_deref(), Some(Part::Convolution(_)));
        match (is_named(first), unit.repeat) {
            (false, _) => None,
            (true, 1) if is_chain => Some(legible(&outline[first].name, LINE)),
            (true, _) => Some(self.heading(unit).0),
        }
    }

    /// What a closed module mostly is, such as `with 12 × TransformerLayer`.
    pub(super) fn main_repeat(&self, id: GroupId) -> Option<String> {
        let (outline, half) = (self.outline, self.outline.visible(id).len() / 2);
        let main_part = |&group: &GroupId| outline.subgroups(group).find(|&inner| outline.visible(inner).len() > half);
        let mut parts = std::iter::successors(Some(id), main_part);
        let id = parts.find(|&group| outline[group].kind != GroupKind::Module || outline[group].blocks > 1)?;
        let Group { kind, blocks, class, children, .. } = &outline[id];
        let each = outline.subgroups(id).next().map_or(1, |first| outline[first].blocks.max(1));
        let count = if *kind == GroupKind::Module { *blocks as usize } else { children.len() * each as usize };
        (!is_container(class)).then(|| format!("with {count} × {}", legible(class, 28)))
    }

    /// The operators that do most in a group: `MatMul, Softmax, Add …`.
    pub(super) fn main_operators(&self, id: GroupId) -> String {
        let model = self.facts.model;
        let nodes = self.outline.visible(id).iter().take(LINE * LINE);
        let mut operators: Vec<_> = nodes.map(|&node| model.op(node)).collect();
        operators
            .sort_by_key(|op| std::cmp::Reverse((crate::operator::weight(op.category), op.category == Category::Math)));
        let mut names = Vec::new();
        for op in operators {
            if names.len() <= NAMED_OPERATORS && !names.contains(&&*op.name) {
                names.push(&*op.name);
            }
        }
        let rest = if names.len() > NAMED_OPERATORS { " …" } else { "" };
        names.truncate(NAMED_OPERATORS);
        names.join(", ") + rest
    }
}
