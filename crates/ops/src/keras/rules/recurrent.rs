//! Recurrent layers. Each step multiplies every row, or every pixel, by each of a cell's two kernels once.

use opscope_ir::{Dim, Kind};

use super::{
    elements,
    spatial::{kernel, layout, windows},
};
use crate::{
    Definition,
    keras::variables::{cell, gates},
    settings::{Fused, Layout},
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Dims, Listed, joined, unify},
        require,
    },
};

pub fn define(family: &str) -> Option<Definition> {
    let is_layer = matches!(family, "RNN" | "Bidirectional") || gates(family).is_some() && !family.ends_with("Cell");
    is_layer.then(|| Definition::own(Kind::Recurrent, layer))
}

/// One that convolves has no `units`.
pub fn settings(site: &Site) -> Option<Fused> {
    let cell = match gates(cell(site.operator(), &site.node.attributes))? {
        4 => "LSTM",
        3 => "GRU",
        _ => "RNN",
    };
    Some(Fused::Recurrent { cell, hidden: site.int("units")?, is_bidirectional: site.name() == "Bidirectional" })
}

struct Direction {
    /// The shape of its state.
    state: Dims,
    macs_per_step: Dim,
}

fn layer(site: &mut Site) -> Inferred {
    let class = cell(site.operator(), &site.node.attributes);
    gates(class).ok_or(Halt::unknown("its cell is not one of Keras's own three"))?;
    let input = site.shape(0)?;
    require!(input.len() >= 3, "an input of shape {} has no steps", Listed(input));
    let (batch, steps) = if site.flag("time_major") { (&input[1], &input[0]) } else { (&input[0], &input[1]) };
    let holders = if site.name() == "Bidirectional" { &["forward/", "backward/"][..] } else { &[""] };
    let directions = holders.iter().map(|holder| direction(site, holder, batch, &input[2..]));
    let directions = directions.collect::<Inferred<Vec<_>>>()?;
    site.set_macs(directions.iter().map(|direction| &direction.macs_per_step * steps).sum());
    let mut outputs: Vec<_> = directions.iter().map(|direction| direction.state.clone()).collect();
    match site.text("merge_mode") {
        Some("concat") => outputs = vec![algebra::concat(&outputs.iter().map(|it| &it[..]).collect::<Vec<_>>(), -1)?],
        Some(_) => outputs.truncate(1),
        None => {}
    }
    if site.flag("return_sequences") {
        outputs.iter_mut().for_each(|shape| shape.insert(usize::from(!site.flag("time_major")), steps.clone()));
    }
    let states = if class.contains("LSTM") { 2 } else { 1 };
    outputs.extend(directions.iter().flat_map(|direction| vec![direction.state.clone(); states]));
    site.set_each(&outputs)
}

fn direction(site: &Site, holder: &str, batch: &Dim, step: &[Dim]) -> Inferred<Direction> {
    let (extent, [inputs, all]) = kernel(site, &format!("{holder}kernel"))?;
    let (_, [width, _]) = kernel(site, &format!("{holder}recurrent_kernel"))?;
    let is_first = layout(site) == Layout::ChannelsFirst;
    let (channels, image) =
        if is_first { (&step[0], &step[1..]) } else { (&step[step.len() - 1], &step[..step.len() - 1]) };
    let fits = unify(channels, &inputs).is_some() && image.len() == extent.len();
    require!(fits, "a step of shape {} does not fit a kernel that takes {inputs}", Listed(step));
    let places = windows(site, &extent)
        .iter()
        .zip(image)
        .map(|(window, length)| window.places(length))
        .collect::<Inferred<Dims>>()?;
    let macs_per_step = batch * elements(&places) * elements(&extent) * (&inputs + &width) * all;
    let (batch, width) = ([batch.clone()], [width]);
    let state = if is_first { joined(&[&batch, &width, &places]) } else { joined(&[&batch, &places, &width]) };
    Ok(Direction { state, macs_per_step })
}
