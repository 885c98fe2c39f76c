//! The `constexpr_…` operations. Each reads one weight, whose quantization holds the operation's other parameters.
//! In a chain of them, that weight decodes to what the last one gives.

use std::sync::Arc;

use opscope_ir::{
    Affine, DType, Data, Granularity, GraphId, Lender, Node, Palette, Port, Quantization, Source, Tensor, ValueId,
    Weight, WeightRole,
};
use opscope_ops::coreml;

use super::{Arguments, Binding, Function, sparse};
use crate::coreml::{Reader, codes::Codes, message::Result};

/// The parameter that holds the codes, in any of the operations.
const CODES: [&str; 6] = ["quantized_data", "data", "indices", "indices_nonzero_data", "nonzero_data", "source_val"];
const MASKS: [&str; 3] = ["mask", "indices_mask", "data_mask"];

/// A weight, and how it has been decoded so far.
#[derive(Clone)]
pub struct Decompressed {
    weight: ValueId,
    codes: Codes,
    /// `None` while the codes are the values.
    affine: Option<Affine>,
    is_scaled: bool,
    is_understood: bool,
    /// Whether its own tables or scales are compressed too.
    is_nested: bool,
}

/// An operation's parameters that are constants, or have been compressed themselves.
struct Parameters<'p>(Vec<(&'p str, Codes)>);

impl Parameters<'_> {
    fn find(&self, names: &[&str]) -> Option<&Codes> {
        self.0.iter().find(|(name, _)| names.contains(name)).map(|(_, codes)| codes)
    }

    fn tensor(&self, name: &str) -> Option<Arc<Tensor>> {
        Some(self.find(&[name])?.tensor.clone())
    }

    fn integers(&self, name: &str) -> Option<Vec<i64>> {
        self.tensor(name)?.to_i64s().ok()
    }

    fn axis(&self, name: &str, rank: usize) -> Option<usize> {
        self.integers(name)?.first()?.checked_rem_euclid(rank as i64).map(|axis| axis as usize)
    }

    /// The codes in their shape. Older operations store plain bytes, and the shape beside them.
    fn codes(&self) -> Option<Codes> {
        let stored = self.find(&CODES)?;
        let shape = self.integers("shape").map(|shape| shape.into_iter().map(|it| it as u64).collect::<Vec<_>>());
        Some(match (self.find(&MASKS), shape, self.tensor("lut")) {
            (Some(mask), shape, _) => sparse::spread(stored, mask, shape.unwrap_or_else(|| mask.dims().to_vec())),
            (None, Some(shape), Some(table)) => {
                Codes::packed(table.elements().max(2).ilog2().min(8), shape, stored.source(), false)
            }
            _ => stored.clone(),
        })
    }
}

impl<'a> Reader<'a> {
    pub(super) fn decompression(
        &mut self,
        kind: &str,
        name: &str,
        result: &str,
        arguments: &Arguments<'a>,
        graph: GraphId,
        function: &Function<'a>,
    ) -> Result<(Node, Decompressed)> {
        let (mut parameters, mut operands, mut earlier) = (Parameters(Vec::new()), Vec::new(), None);
        let (mut is_nested, mut is_understood) = (false, true);
        for (key, binding) in arguments.iter().filter_map(|(key, given)| Some((&**key, *given.first()?))) {
            let value = match binding {
                Binding::Constant(stored, _) => {
                    parameters.0.push((key, self.codes(stored)?));
                    continue;
                }
                Binding::Computed(value) => value,
            };
            operands.push((key, value));
            match function.decompressed.get(&value) {
                Some(codes) if CODES.contains(&key) => earlier = Some(codes.clone()),
                Some(_) if MASKS.contains(&key) => {}
                Some(table) if !table.is_nested => {
                    self.model.weight_roles[table.weight] = Some(WeightRole::Unregistered);
                    parameters.0.push((key, table.decoded()));
                    is_nested = true;
                }
                _ => is_understood = false,
            }
        }
        let mut state = earlier.unwrap_or_else(|| {
            let missing = || Codes::plain(DType::Uint8, Vec::new(), Source::Missing("its codes are not stored".into()));
            let codes = parameters.codes().unwrap_or_else(missing);
            let weight = self.weight(graph, result, codes.tensor.clone());
            operands
                .push((parameters.0.iter().map(|it| it.0).find(|key| CODES.contains(key)).unwrap_or("data"), weight));
            Decompressed { weight, codes, affine: None, is_scaled: false, is_understood: true, is_nested: false }
        });
        self.model[state.weight].name = self.qualified(result);
        state.is_nested |= is_nested;
        state.is_understood &= is_understood && state.apply(kind, &parameters).is_some();
        if let Some(quantization) = state.quantization() {
            self.model.set_quantization(state.weight, quantization);
        }
        operands.sort_by_key(|(key, _)| !CODES.contains(key));
        let ports = operands.iter().map(|&(key, _)| Port::new(key)).collect();
        let inputs = operands.iter().map(|&(_, value)| Some(value)).collect();
        Ok((Node { inputs, ..self.node(coreml::operation(kind, ports), graph, name) }, state))
    }
}

impl Decompressed {
    /// `None` if the operation is unknown, or cannot follow those before it.
    fn apply(&mut self, kind: &str, parameters: &Parameters) -> Option<()> {
        let rank = self.codes.dims().len();
        let mut affine = match kind.strip_prefix("constexpr_")? {
            "cast" | "sparse_to_dense" => return Some(()),
            "lut_to_dense" | "lut_to_sparse" if self.affine.is_none() => {
                let mut table = parameters.tensor("lut")?;
                if let [entries] = table.dims[..] {
                    Arc::make_mut(&mut table).dims = [vec![1; rank], vec![entries, 1]].concat();
                }
                let vector_axis = parameters.axis("vector_axis", rank).filter(|_| table.dims.last() != Some(&1));
                Affine::of_palette(Palette { table, vector_axis })
            }
            "affine_dequantize" if self.affine.is_none() => {
                let (scales, zero_points) = (parameters.tensor("scale")?, parameters.tensor("zero_point")?);
                let granularity = match scales.elements().max(zero_points.elements()) {
                    1 => Granularity::Tensor,
                    _ => Granularity::Axis(parameters.axis("axis", rank)?),
                };
                self.is_scaled = true;
                Affine::new(scales, Some(zero_points), granularity)
            }
            "blockwise_shift_scale" | "sparse_blockwise_shift_scale" if !self.is_scaled => {
                self.in_blocks(kind, parameters)?
            }
            _ => return None,
        };
        if let Some(mask) = parameters.find(&MASKS) {
            affine.palette.as_ref().is_none_or(|palette| palette.vector_axis.is_none()).then_some(())?;
            affine.mask = Some(mask.tensor.clone());
        }
        self.affine = Some(affine);
        Some(())
    }

    fn in_blocks(&mut self, kind: &str, parameters: &Parameters) -> Option<Affine> {
        let (scales, zero_points, quantization) =
            (parameters.tensor("scale")?, parameters.tensor("offset"), self.quantization());
        let dims = Weight { tensor: &self.codes.tensor, quantization: quantization.as_ref() }.dims();
        let block = |(&length, &count): (&u64, &u64)| (length.checked_rem(count)? == 0).then(|| length / count);
        let blocks = dims.iter().zip(&scales.dims).map(block).collect::<Option<Vec<_>>>()?;
        let granularity = match (0..blocks.len()).filter(|&axis| blocks[axis] != dims[axis]).collect::<Vec<_>>()[..] {
            [] => Granularity::Tensor,
            [axis] if blocks[axis] == 1 => Granularity::Axis(axis),
            _ => Granularity::Blocks(blocks),
        };
        let (palette, mask) = self.affine.take().map_or((None, None), |earlier| (earlier.palette, earlier.mask));
        // An offset would move the zeros of a weight that has been made dense.
        (mask.is_none() || zero_points.is_none() || kind.contains("sparse")).then_some(())?;
        self.is_scaled = true;
        Some(Affine { palette, mask, ..Affine::new(scales, zero_points, granularity) })
    }

    fn quantization(&self) -> Option<Quantization> {
        let quantization = match &self.affine {
            Some(affine) if self.is_understood => affine.clone().into(),
            None if self.is_understood && self.codes.packing.is_none() => return None,
            _ => Quantization::unknown("it is compressed in a way that opscope does not decode"),
        };
        Some(Quantization { packing: self.codes.packing.clone(), ..quantization })
    }

    /// The real values as a tensor, which are decoded when they are read.
    fn decoded(&self) -> Codes {
        const WIDTH: u64 = size_of::<f32>() as u64;
        let (tensor, quantization) = (self.codes.tensor.clone(), self.quantization());
        let weight = Weight { tensor: &tensor, quantization: quantization.as_ref() };
        let (dims, size) = (weight.dims(), weight.elements().saturating_mul(WIDTH));
        if let Data::Raw(missing @ Source::Missing(_)) = &tensor.data {
            return Codes::plain(DType::Float32, dims, missing.clone());
        }
        let read = move |bytes: std::ops::Range<u64>| {
            let decoder = Weight { tensor: &tensor, quantization: quantization.as_ref() }.decoder();
            let numbers = decoder.and_then(|it| it.read(bytes.start / WIDTH..bytes.end / WIDTH));
            Ok(numbers.map_err(|it| it.to_string())?.into_iter().flat_map(|it| (it as f32).to_le_bytes()).collect())
        };
        Codes::plain(DType::Float32, dims, Source::Lent(Lender::new(read), 0..size))
    }
}
