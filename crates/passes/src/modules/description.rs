//! What a group is, in a few words.

use std::cmp::Ordering;

use super::{Child, Group, GroupId, GroupKind, Outline};
use crate::patterns::{
    Description, Part, lengths,
    part::{Attention, Convolution},
};

/// A group with more to visit is too large to be summed up by its layers.
const EFFORT: usize = 512;
/// Longer lists of kernels and dilations are not spelled out.
const LISTED: usize = 3;
/// A row of layers is called after them if they are no more than this, and that takes no more letters than this.
const LONGEST_ROW: usize = 5;
const LONGEST_TITLE: usize = 44;

impl Outline {
    /// A part's title and settings. Of any other group, its class and what sets it apart. A repeat has its instances'.
    pub fn describe(&self, id: GroupId) -> Description {
        let group = &self[id];
        match (&group.part, self.subgroups(id).next()) {
            (Some(part), _) => {
                let mut description = part.describe();
                let adds_positions = matches!(**part, Part::Attention(_)) && self.holds_position_embedding(id);
                description.details.extend(adds_positions.then(|| "adds positions".to_owned()));
                return description;
            }
            (None, Some(instance)) if group.kind != GroupKind::Module => return self.describe(instance),
            _ => {}
        }
        if let Some(row) = self.describe_row(id) {
            return row;
        }
        let all = self.parts_within(id).unwrap_or_default();
        // The first block of a stage has its stride, and the last is the typical one.
        let last = self.last_block(id).filter(|_| group.blocks > 1);
        let typical = last.map_or_else(|| all.clone(), |last| self.parts_within(last).unwrap_or_default());
        let has_one_layer = |parts: &Vec<(&Part, usize)>| {
            parts.len() <= LISTED + 1 && parts.iter().filter(|(part, _)| part.projects()).count() == 1
        };
        let mut details = match self.row(id).filter(has_one_layer) {
            Some(parts) => [steps(&parts), spacing(&convolutions(&parts))].concat(),
            // A diffusion model's stage has residual blocks besides its attention.
            None => match (
                self.mixing(&all),
                convolutions(&all)
                    .iter()
                    .filter(|(it, _)| it.kernel.len() > 1 && !it.depthwise && !is_pointwise(it))
                    .count(),
            ) {
                (mixing, 2..) if !mixing.is_empty() && group.class != "TransformerLayer" => {
                    [layers(&all, &all), mixing].concat()
                }
                (mixing, _) => mixing,
            },
        };
        if details.is_empty() {
            details.extend(adaptive_normalization(&all));
        }
        if details.is_empty() {
            details = layers(&typical, &all);
        }
        if details.is_empty() {
            details.extend(only_layer(&typical, &group.class));
        }
        let design = residual_design(&convolutions(&typical)).filter(|_| group.class == "Residual");
        Description { title: design.map_or_else(|| group.class.clone(), str::to_owned), details }
    }

    /// A few layers in a row, such as `LayerNorm + Conv 2×2`, with their widths.
    pub fn describe_row(&self, id: GroupId) -> Option<Description> {
        let parts = self.row(id)?;
        let title = steps(&parts).join(" + ");
        let details = match parts.iter().filter(|(part, _)| part.projects()).collect::<Vec<_>>()[..] {
            [] => return None,
            [(only, _)] => only.describe().details,
            [(first, _), ref rest @ ..] => {
                let later = rest.iter().filter_map(|(part, _)| Some(part.widths()?.1));
                let mut widths: Vec<_> = std::iter::once(first.widths()?.1).chain(later).collect();
                widths.dedup();
                let widths = widths.iter().fold(first.widths()?.0.to_string(), |all, next| format!("{all} → {next}"));
                let layers = convolutions(&parts);
                let strides: Vec<_> = layers.iter().map(|(it, _)| it.stride_phrase()).collect();
                let each = strides
                    .first()
                    .cloned()
                    .flatten()
                    .filter(|first| strides.len() > 1 && strides.iter().all(|it| it.as_ref() == Some(first)));
                let spacing = each.map_or_else(|| spacing(&layers), |stride| vec![format!("{stride} each")]);
                std::iter::once(widths).chain(spacing).collect()
            }
        };
        (title.chars().count() <= LONGEST_TITLE).then_some(Description { title, details })
    }

    fn holds_position_embedding(&self, id: GroupId) -> bool {
        let parts = self[id].children.iter().filter_map(|&child| match child {
            Child::Node(node) => self.part_of(node),
            Child::Group(group) => self[group].part.as_ref(),
        });
        parts.into_iter().any(|part| matches!(**part, Part::PositionEmbedding { .. }))
    }

    fn row(&self, id: GroupId) -> Option<Vec<(&Part, usize)>> {
        let Group { is_row_of_layers, part, parent, kind, .. } = &self[id];
        let is_row = *is_row_of_layers && part.is_none() && parent.is_some() && *kind == GroupKind::Module;
        is_row.then(|| self.parts_within(id)).flatten().filter(|parts| (2..=LONGEST_ROW).contains(&parts.len()))
    }

    fn last_block(&self, stage: GroupId) -> Option<GroupId> {
        let mut inner = std::iter::successors(self.subgroups(stage).last(), |&group| self.subgroups(group).last());
        let is_block = |group: &Group| !group.synthetic || group.class == "Residual" && group.blocks == 0;
        inner.find(|&group| is_block(&self[group]) && self[group].kind == GroupKind::Module)
    }

    /// The outermost parts in a group, in order, each with how often it is repeated.
    pub fn parts_within(&self, id: GroupId) -> Option<Vec<(&Part, usize)>> {
        let (mut parts, mut pending) = (Vec::new(), vec![(Child::Group(id), 1)]);
        for _ in 0..EFFORT {
            match pending.pop() {
                None => return Some(parts),
                Some((Child::Node(node), copies)) => parts.extend(self.part_of(node).map(|part| (&**part, copies))),
                Some((Child::Group(group), copies)) => match (&self[group].part, &self[group].children) {
                    (Some(part), _) => parts.push((part, copies)),
                    (None, all) if self.is_shared_by_inputs(group) => pending.push((all[0], copies)),
                    (None, all) if self[group].kind != GroupKind::Module => pending.push((all[0], copies * all.len())),
                    (None, all) => pending.extend(all.iter().rev().map(|&child| (child, copies))),
                },
            }
        }
        None
    }

    /// How a block mixes the places of a sequence, and how its layers differ in that.
    fn mixing(&self, parts: &[(&Part, usize)]) -> Vec<String> {
        let attentions: Vec<(&Attention, usize)> = (parts.iter())
            .filter_map(|&(part, copies)| if let Part::Attention(it) = part { Some((it, copies)) } else { None })
            .collect();
        let count = |is_local: bool| {
            let alike = attentions.iter().filter(|(it, _)| it.window.is_some() == is_local && it.causal == Some(true));
            alike.map(|(_, copies)| copies).sum::<usize>()
        };
        let mut details = Vec::new();
        if let Some((first, _)) = attentions.first() {
            let is_uniform =
                attentions.iter().all(|(it, _)| (it.heads, it.head_size) == (first.heads, first.head_size));
            details.extend(first.heads_phrase().filter(|_| is_uniform));
            details.extend(match (attentions.iter().find_map(|(it, _)| it.window), count(true), count(false)) {
                (Some(window), _, 0) => Some(format!("window {window}")),
                (Some(_), local, global) => Some(format!("{local} local + {global} global")),
                (None, _, global) => (global > 0 && self.has_windows).then(|| "global".to_owned()),
            });
            details.extend(attentions.iter().any(|(it, _)| it.cross == Some(true)).then(|| "cross-attention".into()));
            details.extend(parts.iter().find_map(|(part, _)| match part {
                Part::Windows { size, .. } => Some(format!("{} windows", lengths(size))),
                _ => None,
            }));
            // A block shifts its windows, and then shifts them back.
            let shifts: usize = parts.iter().filter(|(part, _)| **part == Part::Shift).map(|(_, copies)| copies).sum();
            let layers: usize = attentions.iter().map(|(_, copies)| copies).sum();
            details.extend((shifts > 0 && parts.iter().any(|(part, _)| matches!(part, Part::Windows { .. }))).then(
                || {
                    match shifts {
                        _ if shifts >= layers * 2 => "shifted",
                        _ if shifts == layers => "every other shifted",
                        _ => "partly shifted",
                    }
                    .into()
                },
            ));
        }
        details.extend(parts.iter().find_map(|(part, _)| match part {
            Part::Experts(_) => part.describe().details.pop(),
            Part::StateSpace { .. } => Some("state-space mixer".to_owned()),
            _ => None,
        }));
        details
    }
}

/// One normalization whose scale and shift are computed, and no convolution that it would serve.
fn adaptive_normalization(parts: &[(&Part, usize)]) -> Option<String> {
    let mut methods =
        parts.iter().filter_map(|(part, _)| if let Part::Normalization(it) = part { Some(it.method) } else { None });
    let is_adaptive = parts.contains(&(&Part::Modulation, 1)) && convolutions(parts).is_empty();
    methods.next().filter(|_| is_adaptive && methods.next().is_none()).map(|method| format!("adaptive {method}"))
}

/// What papers call a residual block that changes its width around one convolution, and changes it back.
fn residual_design(layers: &[(&Convolution, usize)]) -> Option<&'static str> {
    let [(first, 1), (middle, 1), (last, 1)] = *layers else { return None };
    (is_pointwise(first) && is_pointwise(last) && !is_pointwise(middle)).then_some(())?;
    match middle.outputs.cmp(&last.outputs) {
        Ordering::Less => Some("Bottleneck"),
        Ordering::Greater => middle.depthwise.then_some("Inverted residual"),
        Ordering::Equal => None,
    }
}

/// The titles of parts, with equal neighbours counted.
fn steps(parts: &[(&Part, usize)]) -> Vec<String> {
    let title = |part: &Part| part.describe().title.trim_start_matches("+ ").to_owned();
    let titles: Vec<_> = parts.iter().map(|&(part, copies)| (title(part), copies)).collect();
    let runs = titles.chunk_by(|a, b| a.0 == b.0).map(|run| match run.iter().map(|it| it.1).sum() {
        1 => run[0].0.clone(),
        copies if run[0].0.contains(" + ") => format!("{copies} × ({})", run[0].0),
        copies => format!("{copies} × {}", run[0].0),
    });
    runs.collect()
}

fn is_pointwise(layer: &Convolution) -> bool {
    layer.kernel.iter().all(|&side| side == 1)
}

fn convolutions<'a>(parts: &[(&'a Part, usize)]) -> Vec<(&'a Convolution, usize)> {
    let convolution =
        |&(part, copies): &(&'a Part, usize)| if let Part::Convolution(it) = part { Some((it, copies)) } else { None };
    parts.iter().filter_map(convolution).collect()
}

/// The convolutions and linear layers of a typical block, with the strides and dilations of all.
fn layers(typical: &[(&Part, usize)], all: &[(&Part, usize)]) -> Vec<String> {
    let (own, every) = (convolutions(typical), convolutions(all));
    let count: usize = own.iter().map(|(_, copies)| copies).sum();
    let depthwise: Vec<_> = own.iter().filter(|(it, _)| it.depthwise).collect();
    let kernels = || own.iter().map(|(it, _)| lengths(&it.kernel)).collect::<Vec<_>>().join(", ");
    let mut details = Vec::from_iter(match depthwise[..] {
        _ if count == 0 => None,
        [(only, 1)] if count <= LISTED + 1 && own.iter().all(|(it, _)| it.depthwise || is_pointwise(it)) => {
            Some(format!("depthwise {}", lengths(&only.kernel)))
        }
        _ if count <= LISTED && count == own.len() => Some(format!("conv {}", kernels())),
        _ => Some(format!("{count} convolutions")),
    });
    details.extend(spacing(&every));
    details.extend(typical.iter().any(|(part, _)| matches!(part, Part::SqueezeExcitation { .. })).then(|| "SE".into()));
    details
}

/// The stride and the dilations of some convolutions together.
fn spacing(every: &[(&Convolution, usize)]) -> Vec<String> {
    let mut details = Vec::new();
    // A shortcut has the stride of the path that it passes. More strides than that would have to be multiplied.
    let strides: Vec<_> = every
        .iter()
        .filter(|(it, _)| !it.transposed)
        .filter_map(|&(it, copies)| Some((it.stride_phrase()?, it, copies)))
        .collect();
    match &strides[..] {
        [(stride, _, 1)] => details.push(stride.clone()),
        [(stride, a, 1), (other, b, 1)] if stride == other && (is_pointwise(a) || is_pointwise(b)) => {
            details.push(stride.clone());
        }
        _ => {}
    }
    let mut dilations: Vec<_> =
        every.iter().filter_map(|(it, _)| it.dilation.iter().copied().max().filter(|&it| it > 1)).collect();
    dilations.sort_unstable();
    dilations.dedup();
    details.extend(match dilations[..] {
        [] => None,
        [first, .., last] if dilations.len() > LISTED => Some(format!("dilation {first} to {last}")),
        _ => Some(format!("dilation {}", dilations.iter().map(i64::to_string).collect::<Vec<_>>().join(", "))),
    });
    details
}

/// The widths of a group's one linear layer or perceptron.
fn only_layer(parts: &[(&Part, usize)], class: &str) -> Option<String> {
    let mut main = parts
        .iter()
        .filter(|(part, _)| matches!(part, Part::Linear(_) | Part::Mlp(_) | Part::Modulation) || part.embeds());
    let (Some((only @ (Part::Linear(_) | Part::Mlp(_)), 1)), None) = (main.next(), main.next()) else { return None };
    let Description { title, details } = only.describe();
    let widths = details.into_iter().find(|phrase| phrase.contains('→'))?;
    Some(if class.contains(&title) { widths } else { format!("{title} {widths}") })
}
