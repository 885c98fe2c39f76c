use opscope_ir::{Attribute, AttributeValue, Category, DType, Operator};
use opscope_ops::{
    OperatorSet,
    onnx::{self, LATEST_OPSET, Onnx},
};

fn input_names(operator: &Operator) -> Vec<&str> {
    operator.inputs.iter().map(|port| port.name.as_str()).collect()
}

#[test]
fn ports_follow_the_opset() {
    assert_eq!(input_names(&onnx::operator("", "Clip", 6)), ["input"]);
    assert_eq!(input_names(&onnx::operator("", "Clip", 12)), ["input", "min", "max"]);
    assert_eq!(input_names(&onnx::operator("", "LayerNormalization", 11)), ["X", "Scale", "B"]);
    assert_eq!(onnx::operator("", "Concat", 13).input_port(7).unwrap().name, "inputs");
}

#[test]
fn a_vendors_operator_is_not_the_standard_one() {
    let relu = onnx::operator("com.example", "Relu", 1);
    assert_eq!((relu.category, relu.inputs.len(), Onnx.documentation(&relu)), (Category::Custom, 0, None));
}

#[test]
fn every_known_operator_parses_and_every_standard_one_has_a_family() {
    for (domain, name) in onnx::known_operators() {
        let operator = onnx::operator(domain, name, LATEST_OPSET);
        assert!(onnx::schema(&operator).is_some(), "{name}");
        assert!(domain.starts_with("com.") || operator.category != Category::Custom, "{name}");
    }
}

#[test]
fn compound_names_take_the_family_of_their_main_job() {
    for (domain, name, category) in [
        ("", "SoftmaxCrossEntropyLoss", Category::Reduction),
        ("", "ConcatFromSequence", Category::Data),
        ("", "DynamicQuantizeLinear", Category::Quantization),
        ("com.microsoft", "DynamicQuantizeMatMul", Category::Layer),
        ("com.microsoft", "GemmaRotaryEmbedding", Category::Attention),
        ("com.microsoft", "SkipSimplifiedLayerNormalization", Category::Normalization),
        ("ai.onnx.ml", "TreeEnsembleClassifier", Category::Layer),
    ] {
        assert_eq!(onnx::operator(domain, name, 1).category, category, "{name}");
    }
}

#[test]
fn defaults_are_recognised() {
    use AttributeValue::{Float, Int, Ints};
    let is_default =
        |op, opset, name, value| Onnx.is_default(&onnx::operator("", op, opset), &Attribute::new(name, value));
    assert!(is_default("Softmax", 11, "axis", Int(1)) && !is_default("Softmax", 13, "axis", Int(1)));
    assert!(is_default("BatchNormalization", 15, "epsilon", Float(1e-5f32.into())));
    assert!(is_default("Conv", 17, "auto_pad", AttributeValue::text("NOTSET")));
    assert!(
        is_default("Conv", 17, "strides", Ints(vec![1, 1])) && !is_default("Conv", 17, "strides", Ints(vec![1, 2]))
    );
    assert!(!is_default("Conv", 17, "kernel_shape", Ints(vec![1, 1])));
    assert_eq!(Onnx.default_value(&onnx::operator("", "Gemm", 13), "beta").unwrap().as_float(), Some(1.0));
}

#[test]
fn schemas_tell_what_is_required() {
    let schema = onnx::schema(&onnx::operator("", "MaxPool", 12)).unwrap();
    assert!(schema.attribute("kernel_shape").unwrap().required && !schema.attribute("pads").unwrap().required);
    assert_eq!(schema.outputs.iter().map(|output| output.optional).collect::<Vec<_>>(), [false, true]);
    assert!(onnx::schema(&onnx::operator("", "Upsample", 10)).unwrap().deprecated);
}

#[test]
fn links_lead_to_each_domains_reference() {
    let link = |domain, name| Onnx.documentation(&onnx::operator(domain, name, 1));
    assert_eq!(link("", "Conv").unwrap(), "https://onnx.ai/onnx/operators/onnx__Conv.html");
    assert_eq!(link("ai.onnx.ml", "ZipMap").unwrap(), "https://onnx.ai/onnx/operators/onnx_aionnxml_ZipMap.html");
    assert_eq!(link("", "SimplifiedLayerNormalization"), None);
}

#[test]
fn element_type_codes_go_both_ways() {
    assert_eq!((onnx::dtype(11), onnx::dtype(0), onnx::dtype(-1)), (Some(DType::Float64), None, None));
    assert!((1..=28).all(|code| onnx::dtype(code.into()).and_then(onnx::dtype_code) == Some(code)));
}
