//! Quantizing and packing. Quantized products are with their float kin.

use opscope_ir::{DType, Dim, Kind};

use super::dims;
use crate::{
    Definition,
    shapes::{
        Element::{FirstOf, Is, Like, Named},
        Halt, Inferred, Site,
        algebra::{self, Dims},
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "QuantizeLinear" => Definition::of(Kind::Quantize).quantized().giving(&[FirstOf(&[
            Like(2),
            Named("output_dtype"),
            Is(DType::Uint8),
        ])]),
        "DequantizeLinear" => {
            Definition::of(Kind::Dequantize).quantized().giving(&[FirstOf(&[Named("output_dtype"), Like(1)])])
        }
        "DynamicQuantizeLinear" => Definition::own(Kind::DynamicQuantize, |site| {
            (1..3).try_for_each(|slot| site.set_shape(slot, &[]))?;
            site.copy_shape(0, 0)
        })
        .giving(&[Is(DType::Uint8), Is(DType::Float32), Is(DType::Uint8)]),
        "DequantizePacked" => {
            Definition::other(|site| site.set_shape(0, &dims(site.ints("shape").unwrap_or_default())))
                .giving(&[FirstOf(&[Named("output_dtype"), Is(DType::Float32)])])
        }
        "Pack" => Definition::other(pack).giving(&[FirstOf(&[Named("output_type"), Is(DType::Uint8)])]),
        "Unpack" => Definition::other(|site| {
            let count = site.integer(1)?;
            change_axis(site, |_| count)
        })
        .giving(&[Is(DType::Uint8)]),
        _ => return None,
    })
}

fn change_axis(site: &mut Site, change: impl FnOnce(&Dim) -> Dim) -> Inferred {
    let mut dims = Dims::from(site.shape(0)?);
    let axis = algebra::axis(site.int("axis").unwrap_or(-1), dims.len())?;
    dims[axis] = change(&dims[axis]);
    site.set_shape(0, &dims)
}

fn pack(site: &mut Site) -> Inferred {
    let word = site.output(0).and_then(|output| output.ty.dtype()).map_or(8, DType::bits);
    let (group, bits) = match site.int("bits") {
        Some(bits) => (1, bits),
        None => {
            let (radix, group) = (site.required_int("radix")?, site.required_int("group_size")?);
            let largest =
                u32::try_from(group).ok().and_then(|group| radix.checked_pow(group)?.checked_sub(1)?.checked_ilog2());
            (group, i64::from(largest.ok_or_else(|| Halt::Conflict("a group does not fit 63 bits".to_owned()))?) + 1)
        }
    };
    change_axis(site, |length| (length.ceil_div(group) * bits).ceil_div(i64::from(word)))
}
