//! What a box or frame says it is. A recognised part is titled by what it is, and keeps its author's name in small print.

use opscope_ir::{Category, DType, Kind, NodeId, Operator, Unary, Weight};
use opscope_passes::{
    modules::{Child, Group, GroupId, GroupKind, is_container, is_learned},
    patterns::{Description, Part, part::Convolution},
};

use super::{Overview, folding::Unit};
use crate::{Card, Row, Tint, legible, text};

/// What stands before a share of the cost where no name does.
pub(super) const SHARE_KEY: &str = "MACs";
/// Phrases share a line while it stays this short.
const LINE: usize = 44;
/// A last line this short looks lost, and takes a phrase from the line before.
const STRAY: usize = 4;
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
    if let [.., before, last] = &mut lines[..]
        && last.chars().count() <= STRAY
        && let Some((kept, moved)) = before.rsplit_once(" · ")
    {
        (*last, *before) = (format!("{moved} · {last}"), kept.to_owned());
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
    /// Rewords the card of a node that is a part on its own. An activation's says all already, unless it is a
    /// maximum with zero.
    pub(super) fn name_part(&self, card: &mut Card, node: NodeId) {
        let Some(part) = self.outline.part_of(node) else { return };
        card.part = Some(part.clone());
        let is_maximum = **part == Part::Activation { function: "ReLU" } && self.facts.model[node].input(1).is_some();
        if is_maximum || !matches!(**part, Part::Activation { .. }) {
            let Description { title, mut details } = part.describe();
            details.extend(self.precision(&[node]));
            (card.title, card.tint) = (legible(&title, 44), Tint::Category(part.category()));
            card.rows.clear();
            self.write_small_print(card, details, [None, self.parameters_read_by(&[node])], self.load_of(node));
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
            None if self.outline.describe_row(unit.inner).is_some() => {}
            None => match self.heading(unit).1 {
                class if class == group.class && class == "Residual" => {}
                class if class.is_empty() => {
                    description.title = self.design_of_join(unit).unwrap_or_default().to_owned()
                }
                class => description.title = class,
            },
        }
        if group.part.as_ref().is_some_and(|part| !part.is_compound()) {
            description.details.extend(self.precision(self.outline.visible(unit.inner)));
        }
        description.details.extend(self.sharing(unit));
        description
    }

    /// What a classless block is, if it joins images: pooled ones of several extents, or the parts that it split.
    fn design_of_join(&self, unit: Unit) -> Option<&'static str> {
        let (outline, model) = (self.outline, self.facts.model);
        let is_image = |value| self.facts.ty(value).shape().is_some_and(|shape| shape.len() == 4);
        let own = outline[unit.inner].children.iter().filter_map(|child| match *child {
            Child::Node(node) => Some(node).filter(|&node| model[node].output(0).is_some_and(is_image)),
            Child::Group(_) => None,
        });
        let has = |wanted: &[Kind]| own.clone().any(|node| wanted.contains(&model.op(node).kind));
        let parts = has(&[Kind::Concat]).then(|| outline.parts_within(unit.inner))??;
        let count =
            |is_wanted: fn(&Part) -> bool| parts.iter().filter(|it| is_wanted(it.0)).map(|it| it.1).sum::<usize>();
        let (pools, convolutions) =
            (count(|it| matches!(it, Part::Pool(_))), count(|it| matches!(it, Part::Convolution(_))));
        if convolutions == 0 || count(Part::is_compound) > 0 {
            return None;
        }
        let joins = own.clone().filter(|&node| model.op(node).kind == Kind::Concat).count();
        let is_pyramid = pools >= 3 && convolutions <= pools + 1 && joins == 1;
        is_pyramid.then_some("Pooling pyramid").or(has(&[Kind::Split, Kind::Slice]).then_some("Split and concat"))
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
        // A vector may have further axes, for broadcasting.
        let is_matrix =
            |it: &Weight| it.dims().len() == 2 || it.dims().iter().filter(|&&length| length > 1).count() > 1;
        let learned = inputs.filter_map(|value| roles.stored(value)).filter(|&value| is_learned(model, value));
        let weights = learned.filter_map(|value| model.weight(value)).filter(is_matrix);
        let weight = weights.filter(|it| it.dtype() != DType::Int64).max_by_key(|it| it.elements())?;
        (weight.dtype() != DType::Float32)
            .then(|| text::weight(weight).split(' ').next().unwrap_or_default().to_owned())
    }

    /// Says if its layers, or all those in it, are run on several inputs.
    fn sharing(&self, unit: Unit) -> Option<String> {
        Some(self.uses_of_all(unit)).filter(|&uses| uses > 1).map(|uses| format!("shared by {uses} inputs"))
    }

    /// On how many inputs each layer in a unit is run, if that is the same for all. Recurses as groups nest.
    pub(super) fn uses_of_all(&self, unit: Unit) -> u32 {
        let layers = self.outline.subgroups(unit.inner).filter(|&inner| self.has_learned_weights(inner));
        let mut uses = layers.map(|inner| self.uses_of_all(self.folding.unit(self.outline, inner)));
        match self.uses(unit) {
            1 => uses.next().filter(|&first| first > 1 && uses.all(|other| other == first)).unwrap_or(1),
            own => own,
        }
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

    /// The parts and operators that do most in a group: `MatMul, Softmax, Add …`.
    pub(super) fn main_operators(&self, id: GroupId) -> String {
        let (model, outline) = (self.facts.model, self.outline);
        let step = |&node: &NodeId| {
            let around = outline.ancestors(outline.group_of(node)).take_while(|&group| group > id);
            match around.filter_map(|group| outline[group].part.as_ref()).last().or_else(|| outline.part_of(node)) {
                Some(part) => Some((part.category(), part.class())),
                None if model.op(node).kind.only_rearranges() && outline[id].category != Category::Shape => None,
                None => Some((model.op(node).category, word(model.op(node)).to_owned())),
            }
        };
        let mut steps: Vec<_> = outline.visible(id).iter().take(LINE * LINE).filter_map(step).collect();
        let holds = |unary| outline.visible(id).iter().take(LINE).any(|&it| model.op(it).kind == Kind::Unary(unary));
        if outline.visible(id).len() <= LINE
            && holds(Unary::Sin)
            && holds(Unary::Cos)
            && outline.subgroups(id).all(|it| outline[it].synthetic)
        {
            return "sines and cosines".to_owned();
        }
        steps.sort_by_key(|(category, _)| {
            std::cmp::Reverse((crate::operator::weight(*category), *category == Category::Math))
        });
        let mut names = Vec::new();
        for (_, name) in steps {
            if names.len() <= NAMED_OPERATORS && !names.contains(&name) {
                names.push(name);
            }
        }
        let rest = if names.len() > NAMED_OPERATORS { " …" } else { "" };
        names.truncate(NAMED_OPERATORS);
        names.join(", ") + rest
    }
}

/// What a paper calls an operator, in whatever framework.
pub(super) fn word(op: &Operator) -> &str {
    op.kind.title().unwrap_or(&op.name)
}
