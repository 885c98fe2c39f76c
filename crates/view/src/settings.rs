//! Picks the settings that are worth a line on a card.

use opscope_ir::{Activation, Attribute, Dim, Kind, NodeId, Operator};
use opscope_ops::{
    AttributeRole, set_of,
    settings::Settings,
    shapes::algebra::{Padding, Window},
};

use crate::{Facts, Row, legible, text};

const MOST_ROWS: usize = 4;

/// A node's rows of attributes. A kernel's size is left out where the weight already `shows_kernel`.
pub fn rows(facts: Facts<'_>, id: NodeId, shows_kernel: bool) -> Vec<Row> {
    let (node, op) = (&facts.model[id], facts.model.op(id));
    let (set, window) = (set_of(op), window_phrases(facts, id, shows_kernel));
    let activation = set.fused_activation(op, node).and_then(Activation::title);
    let is_telling = |attribute: &&Attribute| {
        let is_shown = match set.attribute_role(op, &attribute.name) {
            AttributeRole::Tuning => false,
            AttributeRole::Window => window.is_none(),
            AttributeRole::Activation => activation.is_none(),
            AttributeRole::Setting | AttributeRole::ElementType | AttributeRole::Calibration => true,
        };
        is_shown && !attribute.notes.as_ref().is_some_and(|notes| notes.hidden) && !set.is_default(op, attribute)
    };
    let row = |attribute: &Attribute| Some(Row { key: legible(&attribute.name, 22), value: spelled(op, attribute)? });
    let mut rows: Vec<_> = node.attributes.iter().filter(is_telling).filter_map(row).collect();
    shorten(&mut rows, MOST_ROWS);
    let line = |text: String| Row { key: String::new(), value: legible(&text, 40) };
    rows.splice(0..0, window.unwrap_or_default().chunks(2).map(|pair| line(pair.join(" · "))));
    rows.extend(activation.map(|title| line(format!("+ {title}"))));
    rows
}

/// A sliding window's stride, unless it is 1.
pub fn stride(facts: Facts<'_>, node: NodeId) -> Option<String> {
    phrase("stride", windows(&sliding(facts, node)?).iter().map(|window| window.stride), 1)
}

/// Keeps `most` rows, of which the last then counts the rest.
pub fn shorten(rows: &mut Vec<Row>, most: usize) {
    if rows.len() > most {
        let value = format!("and {} more", rows.len() - most + 1);
        rows.truncate(most - 1);
        rows.push(Row { key: String::new(), value });
    }
}

fn spelled(op: &Operator, attribute: &Attribute) -> Option<String> {
    let set = set_of(op);
    let names_a_type = set.attribute_role(op, &attribute.name) == AttributeRole::ElementType;
    let dtype = names_a_type.then(|| set.element_type(&attribute.value)).flatten();
    dtype.map(|dtype| dtype.name().to_owned()).or_else(|| text::attribute(&attribute.value))
}

fn sliding(facts: Facts<'_>, node: NodeId) -> Option<Settings> {
    let (model, op) = (facts.model, facts.model.op(node));
    let settings = match op.kind {
        Kind::Convolution | Kind::Pool(_) => facts.shapes.settings(model, node),
        Kind::Unknown => set_of(op).apparent_settings(op, &model[node]),
        _ => None,
    };
    settings.filter(|settings| !windows(settings).is_empty())
}

fn windows(settings: &Settings) -> &[Window] {
    match settings {
        Settings::Convolution(convolution) | Settings::SeparableConvolution { depthwise: convolution, .. } => {
            &convolution.windows
        }
        Settings::Pool { windows, .. } => windows,
        _ => &[],
    }
}

/// What does not go without saying about a sliding window.
fn window_phrases(facts: Facts<'_>, node: NodeId, shows_kernel: bool) -> Option<Vec<String>> {
    let settings = sliding(facts, node)?;
    let windows = windows(&settings);
    let kernel = || windows.iter().map(|window| &window.kernel).map(Dim::to_string).collect::<Vec<_>>().join("×");
    let mut phrases = vec![
        (!shows_kernel && windows.iter().all(|window| window.kernel.is_known())).then(kernel),
        phrase("stride", windows.iter().map(|window| window.stride), 1),
        padding(windows),
        phrase("dilation", windows.iter().map(|window| window.dilation), 1),
    ];
    if let Settings::Convolution(convolution) = &settings {
        let extra = convolution.transposed.iter().flat_map(|transposed| transposed.output_padding.iter().copied());
        phrases.extend([phrase("groups", [convolution.groups], 1), phrase("extra", extra, 0)]);
    }
    Some(phrases.into_iter().flatten().collect())
}

/// One amount for each axis if both ends agree, and else those before and then those after.
fn padding(windows: &[Window]) -> Option<String> {
    let explicit = |window: &Window| {
        if let Padding::Explicit(before, after) = window.padding { Some((before, after)) } else { None }
    };
    let Some((before, after)) = windows.iter().map(explicit).collect::<Option<(Vec<_>, Vec<_>)>>() else {
        // Around a kernel of one element there is nothing to pad.
        return windows.iter().any(|window| window.kernel != Dim::ONE).then(|| "pad same".to_owned());
    };
    phrase("pad", if before == after { before } else { [before, after].concat() }, 0)
}

fn phrase(word: &str, values: impl IntoIterator<Item = i64>, obvious: i64) -> Option<String> {
    let mut values: Vec<_> = values.into_iter().collect();
    if values.iter().all(|&value| value == values[0]) {
        values.truncate(1);
    }
    let numbers = || values.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
    values.iter().any(|&value| value != obvious).then(|| format!("{word} {}", numbers()))
}
