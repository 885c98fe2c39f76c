//! The narrow floats NVFP4 and FP8 have too little range, so a tensor beside each gives it a further scale.

use opscope_ir::{DType, Granularity, Model, Quantization, Tensor, WeightRole};
use rustc_hash::FxHashMap;

pub fn annotate(model: &mut Model) {
    let is_narrow = |tensor: &Tensor| {
        tensor.dtype == DType::Float8E4M3Fn || tensor.blocks().is_some_and(|blocks| blocks.type_name() == "NVFP4")
    };
    let weights = || model.main().weights.iter().filter_map(|&it| Some((it, &*model[it].name, model[it].weight()?)));
    let scales = weights().filter(|(_, name, _)| name.ends_with("scale"));
    let scales: FxHashMap<_, _> = scales.map(|(value, name, tensor)| (name, (value, tensor))).collect();
    let scaled = weights().filter(|(.., tensor)| is_narrow(tensor)).filter_map(|(weight, name, tensor)| {
        let beside = |ending| scales.get(&*format!("{}.{ending}", name.strip_suffix(".weight")?));
        let &(value, scale) = beside("scale")?;
        let quantization = match (scale.elements(), &tensor.dims[..]) {
            (1, _) => Quantization::affine(scale.clone(), None, Granularity::Tensor),
            (count, &[experts, _, _]) if count == experts => {
                Quantization::affine(scale.clone(), None, Granularity::Axis(0))
            }
            _ => Quantization::unknown("its scale is neither one number nor one for each expert"),
        };
        Some((weight, quantization, [Some(value), beside("input_scale").map(|it| it.0)]))
    });
    for (weight, quantization, companions) in scaled.collect::<Vec<_>>() {
        model.set_quantization(weight, quantization);
        companions.into_iter().flatten().for_each(|it| model.weight_roles[it] = Some(WeightRole::Quantization));
    }
}
