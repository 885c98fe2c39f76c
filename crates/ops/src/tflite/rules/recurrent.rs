//! Recurrent layers. Each step multiplies every row of the batch by each of a layer's matrices once.

use opscope_ir::{AttributeValue, Dim, Kind};

use super::option;
use crate::{
    Definition,
    shapes::{
        Inferred, Site,
        algebra::{Listed, joined, unify},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let rule: fn(&mut Site) -> Inferred = match name {
        "RNN" | "UNIDIRECTIONAL_SEQUENCE_RNN" => |site| layer(site, 1, &[units(site, 1)?]),
        "BIDIRECTIONAL_SEQUENCE_RNN" => |site| layer(site, 1, &[units(site, 1)?, units(site, 5)?]),
        "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM" => |site| match site.text("kernel_type") {
            Some("BASIC") => basic_lstm(site),
            _ => layer(site, 4, &[lstm_width(site, 0)?]),
        },
        "BIDIRECTIONAL_SEQUENCE_LSTM" => |site| layer(site, 4, &[lstm_width(site, 0)?, lstm_width(site, 17)?]),
        "SVDF" => |site| {
            let rank = option(site, "rank");
            let filters = units(site, 1)?;
            require!(
                rank > 0 && filters.fixed().is_none_or(|count| count % rank == 0),
                "{filters} filters have no rank {rank}"
            );
            layer(site, 1, &[filters.floor_div(rank)])
        },
        _ => return None,
    };
    Some(Definition::own(Kind::Recurrent, rule))
}

fn units(site: &Site, position: usize) -> Inferred<Dim> {
    site.ranked(position).map(|[units, _]| units)
}

/// What the projection gives, if the direction whose inputs are `shift` further on has one; else the cell's width.
fn lstm_width(site: &Site, shift: usize) -> Inferred<Dim> {
    const OUTPUT_GATE: usize = 4;
    const PROJECTION: usize = 16;
    units(site, shift + if site.has(shift + PROJECTION) { PROJECTION } else { OUTPUT_GATE })
}

/// `weights` is the position of a matrix that takes the input, and `widths` has an entry for each direction.
fn layer(site: &mut Site, weights: usize, widths: &[Dim]) -> Inferred {
    let (input, [_, needed]) = (site.shape(0)?, site.ranked(weights)?);
    let fits = matches!(input, [_, .., given] if unify(given, &needed).is_some());
    require!(fits, "an input of shape {} does not fit weights that take {needed}", Listed(input));
    let rows = &input[..input.len() - 1];
    check_state(site, &rows[usize::from(rows.len() > 1 && site.flag("time_major"))], &widths[0])?;
    let merged = [widths.iter().sum()];
    for (slot, width) in if site.flag("merge_outputs") { &merged[..] } else { widths }.iter().enumerate() {
        site.set_shape(slot, &joined(&[rows, std::slice::from_ref(width)]))?;
    }
    count_products(site, rows)
}

/// One matrix takes the input beside the last output, and gives all four gates.
fn basic_lstm(site: &mut Site) -> Inferred {
    let ([batch, _], [gates, both]) = (site.ranked(0)?, site.ranked(2)?);
    check_state(site, &batch, &gates.floor_div(4))?;
    site.set_macs(&batch * &gates * &both);
    let widths = [gates.floor_div(4), gates.floor_div(4), both, gates];
    site.set_each(&widths.map(|width| [batch.clone(), width]))
}

/// The state does not grow with the batch. An LSTM's may have any shape with enough elements.
fn check_state(site: &Site, batch: &Dim, width: &Dim) -> Inferred {
    let mut ports = site.operator().inputs.iter().enumerate();
    let Some((position, port)) = ports.find(|(_, port)| port.name.ends_with("state")) else { return Ok(()) };
    let shape = match site.attribute(&port.name) {
        Some(AttributeValue::Type(private)) => private.shape(),
        _ => site.shape(position).ok(),
    };
    let Some(shape @ [rows, _]) = shape else { return Ok(()) };
    let is_regrouped = site.name().ends_with("LSTM") && shape.iter().product::<Dim>() == batch * width;
    require!(
        is_regrouped || unify(rows, batch).is_some(),
        "its state {} does not fit a batch of {batch}",
        Listed(shape)
    );
    Ok(())
}

fn count_products(site: &mut Site, rows: &[Dim]) -> Inferred {
    let mut elements = Dim::ZERO;
    for (position, port) in site.operator().inputs.iter().enumerate() {
        // Peepholes and diagonal matrices are stored as vectors, and work element by element.
        if port.name.ends_with("weights")
            && site.has(position)
            && let [units, inputs] = site.shape(position)?
        {
            elements = elements + units * inputs;
        }
    }
    site.set_macs(rows.iter().product::<Dim>() * elements);
    Ok(())
}
