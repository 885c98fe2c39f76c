//! Lists of tensors, and the tensor arrays that came before them.
//!
//! An array's members are followed in its `flow`, the last input of every operator on it, as that orders its uses.

use opscope_ir::{DType, Dim, TensorType, Type};

use super::stated;
use crate::{
    Definition,
    shapes::{Fact, Halt, Inferred, Site, algebra::joined},
    tflite::{self, row_shape},
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "TensorListReserve"
        | "TensorListFromTensor"
        | "TensorListSetItem"
        | "TensorListPushBack"
        | "TensorListGetItem"
        | "TensorListStack"
        | "TensorListGather"
        | "TensorListLength" => tflite::custom_definition(name)?,
        "EmptyTensorList" => {
            Definition::other(|site| site.set_result(Fact::counted(Type::Tensor(TensorType::default()), Dim::ZERO)))
        }
        "TensorArrayV3" => Definition::other(|site| {
            let shape = site.ints("element_shape").map(|lengths| stated(lengths)[..].into());
            let member = TensorType { dtype: site.text("dtype").and_then(DType::from_name), shape };
            let count = if site.flag("dynamic_size") { Dim::UNKNOWN } else { site.length(0) };
            site.set(1, Fact::counted(Type::Tensor(member), count));
            Ok(())
        }),
        "TensorArrayWriteV3" => {
            Definition::other(|site| site.set_result(Fact::counted(site.required(2)?.ty.clone(), flow(site)?.count())))
        }
        "TensorArrayScatterV3" => Definition::other(|site| {
            let member = TensorType { dtype: site.dtype(2), shape: Some(row_shape(site, 2)?.into()) };
            site.set_result(Fact::counted(Type::Tensor(member), flow(site)?.count()))
        }),
        "TensorArrayReadV3" => Definition::other(|site| site.set_shape(0, member_shape(site)?)),
        "TensorArrayGatherV3" => {
            Definition::other(|site| site.set_shape(0, &joined(&[&site.ranked::<1>(1)?, member_shape(site)?])))
        }
        "TensorArrayConcatV3" => Definition::other(|site| {
            site.set_shape(1, &[flow(site)?.count()])?;
            let shape = joined(&[&[site.fresh()], member_shape(site)?.get(1..).unwrap_or_default()]);
            site.set_shape(0, &shape)
        }),
        "TensorArraySizeV3" => Definition::other(|site| {
            let count = Some(flow(site)?.count()).filter(Dim::is_known).unwrap_or_else(|| site.fresh());
            site.set_shape(0, &[])?;
            site.set_numbers(&[count.into()]);
            Ok(())
        }),
        _ => return None,
    })
}

fn flow<'a>(site: &Site<'a, '_>) -> Inferred<&'a Fact> {
    site.required(site.input_count().saturating_sub(1))
}

fn member_shape<'a>(site: &Site<'a, '_>) -> Inferred<&'a [Dim]> {
    let member = if let Type::Sequence(member) = &flow(site)?.ty { member.shape() } else { None };
    member.ok_or(Halt::unknown("the shape of the array's members is unknown"))
}
