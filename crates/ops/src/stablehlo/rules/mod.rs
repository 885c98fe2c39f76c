//! The kind and the rule of each operator.

mod axes;
mod elementwise;
mod products;
mod windows;

use opscope_ir::{Kind, Normalization, Type, limits};

use super::SPLAT;
use crate::{
    Definition,
    shapes::{Contents, Fact, Halt, Inferred, Number, Site, algebra::Dims, require, rules, subgraphs},
};

pub fn define(name: &str, overload: &str) -> Option<Definition> {
    [elementwise::define, on_axes, other].into_iter().find_map(|define| define(name, overload))
}

/// The operators that TFLite has too, under the same attributes.
pub fn on_axes(name: &str, overload: &str) -> Option<Definition> {
    [axes::define, products::define, windows::define].into_iter().find_map(|define| define(name, overload))
}

fn other(name: &str, overload: &str) -> Option<Definition> {
    Some(match name {
        "constant" if overload == SPLAT => Definition::own(Kind::Fill, |site| {
            as_stored(site)?;
            let value = site.attribute("value").and_then(|value| Number::only_of(value.as_tensor()?));
            value.into_iter().for_each(|value| site.fill(0, |_| value.clone()));
            Ok(())
        }),
        "constant" | "const" => Definition::own(Kind::Constant, |site| {
            site.attribute("value").and_then(|it| it.as_tensor()).into_iter().for_each(|it| site.set_tensor(0, it));
            Ok(())
        }),
        "constant_like" => Definition::of(Kind::FillLike),
        "get_dimension_size" => Definition::own(Kind::Measure, |site| {
            let shape = site.shape(0)?;
            let length = shape[crate::shapes::algebra::axis(option(site, "dimension"), shape.len())?].clone();
            site.set_shape(0, &[])?;
            site.set_contents(0, Contents::Numbers([length.into()].into()));
            Ok(())
        }),
        "batch_norm_inference" | "batch_norm_training" => {
            Definition::own(Kind::Normalization(Normalization::Batch), |site| {
                (0..site.output_count()).try_for_each(|slot| site.copy_shape(slot.min(1), slot))
            })
        }
        "while" => Definition::control(Kind::Loop, |engine, node| subgraphs::repeat(engine, node, ["cond", "body"])),
        "if" => Definition::control(Kind::If, |engine, node| {
            subgraphs::branch(engine, node, ["true_branch", "false_branch"])
        }),
        "case" => Definition::control(Kind::If, |engine, node| subgraphs::switch(engine, node, "branches")),
        "tuple" => Definition::other(|site| {
            let members = (0..site.input_count()).map(|at| Ok(site.required(at)?.ty.clone()));
            let tuple = Type::Tuple(members.collect::<Inferred<_>>()?);
            site.set_result(tuple)
        }),
        "get_tuple_element" => Definition::other(|site| {
            let Type::Tuple(members) = &site.required(0)?.ty else {
                return Err(Halt::unknown("its input is no known tuple"));
            };
            let member = usize::try_from(option(site, "index")).ok().and_then(|index| members.get(index));
            require!(member.is_some(), "the tuple has only {} members", members.len());
            site.set_result(member.cloned().unwrap_or_default())
        }),
        "optimization_barrier" | "all_reduce" | "collective_permute" | "collective_broadcast" => {
            Definition::other(|site| {
                (0..site.output_count()).try_for_each(|slot| {
                    site.set(slot, Fact::from(site.required(slot)?.ty.clone()));
                    Ok(())
                })
            })
        }
        "rng" => Definition::own(Kind::Random, |site| {
            site.set_random();
            site.set_shape(0, &site.integers(2)?)
        }),
        "reverse" | "cholesky" | "select_and_scatter" | "map" => Definition::other(rules::unchanged),
        // A last axis comes or goes where the widths differ.
        "bitcast_convert" => Definition::other(|site| {
            as_stored(site)?;
            let mut shape = Dims::from(site.output(0).map_or(Ok(&[][..]), Fact::shape)?);
            shape.iter_mut().zip(site.shape(0)?).for_each(|(length, own)| length.clone_from(own));
            site.set_shape(0, &shape)
        }),
        "triangular_solve" => Definition::other(|site| site.copy_shape(1, 0)),
        "after_all" | "all_gather" | "all_to_all" | "batch_norm_grad" | "create_token" | "fft" | "infeed"
        | "outfeed" | "partition_id" | "recv" | "reduce_scatter" | "replica_id" | "send" | "set_dimension_size"
        | "torch_index_select" => Definition::other(as_stored),
        "custom_call" => match overload {
            "Sharding" | "LayoutConstraint" | "annotate_device_placement" => Definition::of(Kind::Identity),
            _ if overload == "shape_assertion" || overload.starts_with("check.") => {
                Definition::own(Kind::Assert, as_stored)
            }
            // For what MHLO has and StableHLO lacks.
            _ => return elementwise::define(overload.strip_prefix("mhlo.")?, ""),
        },
        _ => return None,
    })
}

/// For outputs whose stored shapes are part of the program, and hold whatever sizes the model's inputs have.
pub fn as_stored(site: &mut Site) -> Inferred {
    let (model, node) = (site.model, site.node);
    let shapes =
        node.outputs.iter().enumerate().filter_map(|(slot, output)| Some((slot, model[(*output)?].ty.shape()?)));
    shapes.into_iter().try_for_each(|(slot, shape)| site.set_shape(slot, shape))
}

fn option(site: &Site, name: &str) -> i64 {
    site.int(name).unwrap_or(0)
}

fn dims(numbers: &[i64]) -> Dims {
    numbers.iter().map(|&number| number.into()).collect()
}

/// No list that fits a tensor has more than two entries for an axis, so a longer one is cut where it still fails.
fn list<'a>(site: &Site<'a, '_>, name: &str) -> &'a [i64] {
    let entries = site.ints(name).unwrap_or_default();
    &entries[..entries.len().min(2 * limits::RANK + 1)]
}

/// A list with so many entries, which are all `usual` if it is left out. A dynamic operator has it as an input.
fn entries(site: &Site, (name, input): (&str, Option<usize>), count: usize, usual: i64) -> Inferred<Dims> {
    let given = match input
        .filter(|&input| site.attribute(name).is_none() && site.name().contains("dynamic") && site.has(input))
    {
        Some(input) => site.integers(input)?,
        None => dims(list(site, name)),
    };
    require!(given.is_empty() || given.len() == count, "its {name} has {} entries, but needs {count}", given.len());
    Ok((0..count).map(|entry| given.get(entry).cloned().unwrap_or(usual.into())).collect())
}
