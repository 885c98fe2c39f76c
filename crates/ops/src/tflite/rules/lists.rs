//! TensorFlow's lists of tensors, in which a recurrent layer with a dynamic batch keeps its steps.
//!
//! A list whose members have one shape is a sequence. Any other stays the opaque handle that the file stores.

use opscope_ir::{DType, Dim, TensorType, Type};

use super::indexing::row_shape;
use crate::shapes::{
    Fact, Halt, Inferred, Site,
    algebra::{Dims, joined},
};

/// By what follows `TensorList` in the operator's name.
pub fn rule(action: &str) -> Option<fn(&mut Site) -> Inferred> {
    Some(match action {
        "Reserve" => |site| {
            let dtype = site.text("element_dtype").and_then(DType::from_spelling);
            let member = TensorType { dtype, shape: stated_shape(site, 0).map(|shape| shape[..].into()) };
            site.set_result(Fact::counted(Type::Tensor(member), site.length(1)))
        },
        "FromTensor" => |site| {
            let member = TensorType { dtype: site.dtype(0), shape: Some(row_shape(site, 0)?.into()) };
            site.set_result(Fact::counted(Type::Tensor(member), site.shape(0)?[0].clone()))
        },
        "SetItem" => |site| {
            let may_grow = site.flag("resize_if_index_out_of_bounds");
            put(site, 2, if may_grow { Dim::UNKNOWN } else { site.required(0)?.count() })
        },
        "PushBack" => |site| put(site, 1, site.required(0)?.count() + 1),
        "GetItem" => |site| site.set_shape(0, member_shape(site)?),
        "Stack" => |site| {
            let stated = site.int("num_elements").filter(|&count| count >= 0);
            let count = stated.map_or(site.required(0)?.count(), Dim::from);
            site.set_shape(0, &joined(&[&[count], member_shape(site)?]))
        },
        "Gather" => |site| site.set_shape(0, &joined(&[&site.ranked::<1>(1)?, member_shape(site)?])),
        "Length" => |site| {
            site.set_shape(0, &[])?;
            site.set_numbers(&[site.required(0)?.count().into()]);
            Ok(())
        },
        _ => return None,
    })
}

/// A length of -1 is open, and a lone -1 leaves the rank open too.
fn stated_shape(site: &Site, position: usize) -> Option<Dims> {
    let lengths = site.numbers(position).filter(|_| site.shape(position).is_ok_and(|shape| shape.len() == 1))?;
    let lengths = lengths.iter().map(|length| length.truncated());
    Some(lengths.map(|length| if length.fixed().is_some_and(|it| it < 0) { Dim::UNKNOWN } else { length }).collect())
}

fn member<'a>(site: &Site<'a, '_>) -> Option<&'a Type> {
    if let Type::Sequence(member) = &site.input(0)?.ty { Some(member) } else { None }
}

fn member_shape<'a>(site: &Site<'a, '_>) -> Inferred<&'a [Dim]> {
    member(site).and_then(Type::shape).ok_or(Halt::unknown("the shape of the list's members is unknown"))
}

/// The first member to be put in settles the lengths that were left open.
fn put(site: &mut Site, position: usize, count: Dim) -> Inferred {
    let item = &site.required(position)?.ty;
    let agrees = |member: &Type| match (member.shape(), item.shape()) {
        (Some(own), Some(new)) => own.len() == new.len() && own.iter().zip(new).all(|(a, b)| !a.is_known() || a == b),
        (own, _) => own.is_none(),
    };
    if member(site).is_some_and(agrees) {
        site.set(0, Fact::counted(item.clone(), count));
    }
    Ok(())
}
