//! Quantized layers, whose weight, bias and settings PyTorch packs into one object of a C++ class.
//!
//! An operator that takes such an object gets the weight in its place, the bias as one more input, and the settings as
//! attributes.

use std::rc::Rc;

use opscope_ir::{Attribute, AttributeValue, Type};
use opscope_ops::torch::{Argument, Call};

use super::{Compiler, Result, operators::Arguments};
use crate::{
    pickle::{Object, Tensors},
    torchscript::program::{Known, Packed, Var},
};

/// A convolution has at most three axes, and so at most this many settings.
const CONVOLUTION_SETTINGS: u64 = 15;

impl<'a> Compiler<'a> {
    /// The result of a `…_prepack` call in a layer's `__setstate__`.
    pub(super) fn pack(&mut self, call: &Call, arguments: &Arguments) -> Var {
        let mut packed = Packed::default();
        for (argument, var) in call.slots.iter().map(|&slot| call.schema.arguments.get(slot)).zip(arguments.all()) {
            match (argument, self.folded(var)) {
                (_, Some(AttributeValue::None)) => {}
                (Some(argument), Some(value)) => packed.settings.push(Attribute::new(argument.name.as_str(), value)),
                _ => packed.tensors.push(var),
            }
        }
        self.name_weight_and_bias(&packed, &self.program.instances[self.frame.instance].path.clone());
        self.variable(call.returns.first().cloned().unwrap_or_default(), Known::Packed(Rc::new(packed)))
    }

    /// A stored object of a C++ class. Of an unknown one, only the tensors are kept.
    pub(super) fn restore_packed(
        &mut self,
        class: &str,
        state: Object<'a>,
        path: &str,
        tensors: &mut Tensors<'a>,
    ) -> Result<Var> {
        let mut packed = Packed::default();
        let convolution = class.contains(".quantized.Conv").then(|| convolution(state, tensors)).flatten();
        let parts = convolution.map_or(vec![state], |(settings, parts)| {
            packed.settings = settings;
            parts
        });
        for part in parts {
            let part = self.restore(part, path, tensors)?;
            self.gather_tensors(part, &mut packed.tensors);
        }
        if class.contains(".quantized.Conv") || class.contains(".quantized.Linear") {
            self.name_weight_and_bias(&packed, path);
        }
        Ok(self.variable(Type::Opaque(class.into()), Known::Packed(Rc::new(packed))))
    }

    /// The first tensor of a packed object that is passed as such, and the rest of it.
    pub(super) fn unpacked(&mut self, argument: &Argument, var: Var) -> Option<(Var, Packed)> {
        let Known::Packed(packed) = self.known(var) else { return None };
        let (&first, rest) =
            packed.tensors.split_first().filter(|_| argument.ty.base_name().contains(".quantized."))?;
        let tensors = rest.iter().map(|&tensor| self.operand(tensor)).collect();
        Some((self.operand(first), Packed { tensors, settings: packed.settings.clone() }))
    }

    fn gather_tensors(&mut self, var: Var, found: &mut Vec<Var>) {
        self.spend(found.len());
        match self.known(var) {
            Known::Weight(_) | Known::Nothing if !found.contains(&var) => found.push(var),
            Known::Tuple(items) | Known::List(items) => {
                items.vars.iter().for_each(|&var| self.gather_tensors(var, found))
            }
            Known::Packed(inner) => inner.tensors.iter().for_each(|&var| self.gather_tensors(var, found)),
            _ => {}
        }
    }

    /// Gives them the names that they have in the layer before it is quantized.
    fn name_weight_and_bias(&mut self, packed: &Packed, path: &str) {
        let layer = path.trim_end_matches("._packed_params").trim_end_matches("_packed_params");
        for (&tensor, name) in packed.tensors.iter().zip(["weight", "bias"]) {
            self.rename_weight(tensor, super::stored::member_path(layer, name));
        }
    }
}

/// The settings, weight and bias of a convolution, in versions 2 and 3 of PyTorch's `conv_serialization.h`.
fn convolution<'a>(state: Object<'a>, tensors: &mut Tensors<'a>) -> Option<(Vec<Attribute>, Vec<Object<'a>>)> {
    let (first, second) = (state.item_at(1)?.untagged(), state.item_at(2)?.untagged());
    let (numbers, parts) = if state.item_at(0)?.as_str() == Some("2") {
        let numbers = tensors.read(first.item_at(0)?).filter(|tensor| tensor.elements() <= CONVOLUTION_SETTINGS)?;
        (numbers.to_i64s().ok()?, vec![first.item_at(1)?, second.item_at(0)?])
    } else {
        (first.items().map(Object::as_int).collect::<Option<_>>()?, vec![second.item_at(1)?, second.item_at(2)?])
    };
    let (&axes, numbers) = numbers.split_first()?;
    let axes = usize::try_from(axes).ok().filter(|axes| (1..=3).contains(axes))?;
    let groups = Attribute::new("groups", AttributeValue::Int(*numbers.get(4 * axes)?));
    let per_axis = ["stride", "padding", "dilation", "output_padding"].into_iter().zip(numbers.chunks(axes));
    let settings = per_axis.map(|(name, values)| Attribute::new(name, AttributeValue::Ints(values.to_vec())));
    Some((settings.chain([groups]).collect(), parts))
}
