//! Names for free lengths, which the file leaves without any.

use opscope_ir::{Dim, Model, Type};

/// The inputs of Transformers' models have known names, which say what lengths they share.
pub fn name_dimensions(model: &mut Model) {
    let inputs = model.main().inputs.clone();
    let has = |test: &dyn Fn(&str) -> bool| inputs.iter().any(|&input| test(&model[input].name));
    if !has(&|name| matches!(name, "input_ids" | "inputs_embeds")) {
        return;
    }
    let (has_past, has_encoder) =
        (has(&|name| name.starts_with("past_key_values.")), has(&|name| name.contains("encoder")));
    for input in inputs {
        let rank = model[input].ty.shape().map_or(0, <[_]>::len);
        let names: &[_] = match (model[input].name.as_str(), rank) {
            ("input_ids" | "position_ids" | "token_type_ids", 2) | ("inputs_embeds", 3) => &["batch", "sequence"],
            ("attention_mask", 2) if has_encoder => &["batch"],
            ("attention_mask", 2) if has_past => &["batch", "past + sequence"],
            ("attention_mask", 2) => &["batch", "sequence"],
            ("encoder_attention_mask", 2) | ("encoder_hidden_states", 3) => &["batch", "encoder_sequence"],
            ("beam_idx", 1) => &["batch"],
            (name, 4)
                if name.starts_with("past_key_values.") && model[input].ty.shape().is_some_and(has_heads_first) =>
            {
                &["batch", "", if name.contains(".encoder.") { "encoder_sequence" } else { "past" }]
            }
            _ => continue,
        };
        if let Type::Tensor(tensor) = &mut model[input].ty {
            let named = |(axis, length): (usize, &Dim)| match names.get(axis) {
                Some(name) if !length.is_known() => Dim::named(name),
                _ => length.clone(),
            };
            tensor.shape = tensor.shape.as_ref().map(|shape| shape.iter().enumerate().map(named).collect());
        }
    }
}

/// A few families order the axes of their cache otherwise.
fn has_heads_first(shape: &[Dim]) -> bool {
    shape[1].is_known() && shape[3].is_known()
}
