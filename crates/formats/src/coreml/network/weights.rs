//! A layer's weights, which are stored as flat lists.

use std::sync::Arc;

use opscope_ir::{
    Affine, DType, Data, Granularity, GraphId, Model, Palette, Quantization, Source, Tensor, ValueId, WeightRole,
};

use super::Parameters;
use crate::coreml::{
    Reader,
    codes::Codes,
    message::{Message, Result},
};

/// A constant of so few whole numbers is a shape or a list of axes.
const LONGEST_SETTING: u64 = 10;

/// The shape that a layer's settings give a weight. `None` for a list.
pub fn dims(kind: &str, field: &str, parameters: &Parameters, legacy_rank: usize) -> Option<Vec<u64>> {
    let named = |names: &[&str]| names.iter().map(|name| parameters.int(name)).collect::<Vec<_>>();
    let (groups, outputs) = (parameters.int("nGroups").max(1), parameters.int("outputChannels"));
    let is_transposed = parameters.int("isDeconvolution") != 0;
    Some(match (kind, field) {
        ("convolution", "weights") => {
            let inputs = parameters.int("kernelChannels");
            let kernel = Some(parameters.ints("kernelSize")).filter(|it| !it.is_empty()).unwrap_or(vec![3, 3]);
            [if is_transposed { vec![inputs, outputs / groups] } else { vec![outputs, inputs] }, kernel].concat()
        }
        ("convolution3d", "weights") => {
            let inputs = parameters.int("inputChannels");
            let channels = if is_transposed { vec![inputs, outputs / groups] } else { vec![outputs, inputs / groups] };
            [channels, named(&["kernelDepth", "kernelHeight", "kernelWidth"])].concat()
        }
        ("innerProduct", "weights") => named(&["outputChannels", "inputChannels"]),
        ("embedding", "weights") => named(&["outputChannels", "inputDim"]),
        ("embeddingND", "weights") => named(&["embeddingSize", "vocabSize"]),
        ("batchedMatmul", "weights") => named(&["weightMatrixSecondDimension", "weightMatrixFirstDimension"]),
        ("convolution" | "convolution3d" | "innerProduct" | "embedding", _) => vec![outputs],
        ("embeddingND", _) => named(&["embeddingSize"]),
        ("batchedMatmul", _) => named(&["weightMatrixSecondDimension"]),
        ("batchnorm", _) => named(&["channels"]),
        ("scale", "scale") => parameters.ints("shapeScale"),
        ("scale", _) => parameters.ints("shapeBias"),
        ("bias" | "loadConstantND", _) => parameters.ints("shape"),
        ("loadConstant", _) => [vec![1; legacy_rank - 3], parameters.ints("shape")].concat(),
        ("layerNormalization", _) => parameters.ints("normalizedShape"),
        _ if field.ends_with("ecursionMatrix") => named(&["outputVectorSize"; 2]),
        _ if field.ends_with("Matrix") => named(&["outputVectorSize", "inputVectorSize"]),
        _ if field.ends_with("Vector") => named(&["outputVectorSize"]),
        _ => return None,
    })
}

pub fn role(kind: &str, field: &str, stored: Message, model: &Model, value: ValueId) -> Option<WeightRole> {
    let weight = model.weight(value)?;
    let are_whole = || weight.tensor.to_f64s().is_ok_and(|numbers| numbers.iter().all(|it| it.fract() == 0.0));
    let is_list =
        weight.elements() <= LONGEST_SETTING && weight.tensor.dims.len() == 1 && weight.quantization.is_none();
    match (kind, field) {
        ("loadConstant" | "loadConstantND", _) if weight.elements() == 1 || is_list && are_whole() => {
            Some(WeightRole::Unregistered)
        }
        _ => (stored.int(50) != 0).then_some(WeightRole::Trainable),
    }
}

impl Reader<'_> {
    /// `None` for a message without numbers, which builders leave for a bias that is not used.
    pub(super) fn layer_weight(
        &mut self,
        graph: GraphId,
        name: &str,
        stored: Message,
        dims: Option<Vec<u64>>,
        channel_axis: usize,
    ) -> Result<Option<ValueId>> {
        let forms = [(1, DType::Float32), (2, DType::Float16), (30, DType::Uint8), (31, DType::Int8)];
        let is_filled = |&(number, _): &(u32, DType)| stored.bytes(number).is_some_and(|bytes| !bytes.is_empty());
        let Some((number, dtype)) = forms.into_iter().find(is_filled) else { return Ok(None) };
        let (source, scheme) = (stored.source(number, self.input), stored.optional(40)?.filter(|_| dtype.is_integer()));
        let bits =
            scheme.map(|it| it.int(1)).filter(|bits| (1..=8).contains(bits)).map_or(dtype.bits(), |it| it as u32);
        let dims = dims.unwrap_or_else(|| vec![source.size().unwrap_or(0) * 8 / u64::from(bits)]);
        let codes = if dtype == DType::Uint8 {
            Codes::packed(bits, dims, source, true)
        } else {
            Codes::plain(dtype, dims, source)
        };
        let value = self.weight(graph, name, codes.tensor.clone());
        if let Some(scheme) = scheme {
            let quantization = self.quantization(scheme, codes.dims().len(), channel_axis)?;
            self.model.set_quantization(value, Quantization { packing: codes.packing, ..quantization });
        }
        Ok(Some(value))
    }

    fn quantization(&self, scheme: Message, rank: usize, channel_axis: usize) -> Result<Quantization> {
        let floats = |source: Source| Tensor {
            dtype: DType::Float32,
            dims: vec![source.size().unwrap_or(0) / 4],
            data: Data::Raw(source),
        };
        if let Some(linear) = scheme.optional(101)? {
            let [scales, offsets] = [1, 2].map(|number| Arc::new(floats(linear.source(number, self.input))));
            let is_shared = scales.elements() == 1 && offsets.elements() <= 1;
            let granularity = if is_shared { Granularity::Tensor } else { Granularity::Axis(channel_axis) };
            let offsets = Some(offsets).filter(|offsets| offsets.elements() > 0);
            Ok(Affine { offsets, ..Affine::new(scales, None, granularity) }.into())
        } else if let Some(table) = scheme.optional(102)? {
            let mut table = floats(table.source(1, self.input));
            table.dims = [vec![1; rank], vec![table.elements(), 1]].concat();
            Ok(Affine::of_palette(Palette { table: table.into(), vector_axis: None }).into())
        } else {
            Ok(Quantization::unknown("it has neither scales nor a table"))
        }
    }
}
