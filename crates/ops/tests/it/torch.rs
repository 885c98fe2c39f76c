use std::sync::Arc;

use opscope_ir::{AttributeValue, Category, DType, TensorType, Type};
use opscope_ops::torch::{self, Schema};

const INT: Type = Type::Scalar(DType::Int64);
const FLOAT: Type = Type::Scalar(DType::Float64);
const BOOL: Type = Type::Scalar(DType::Bool);
const TEXT: Type = Type::Scalar(DType::String);
const TENSOR: Type = Type::Tensor(TensorType { dtype: None, shape: None });

fn list(element: Type) -> Type {
    Type::Sequence(Arc::new(element))
}

#[test]
fn every_schema_of_the_table_prints_back() {
    let table = include_str!("../../src/torch/schemas.txt").lines().filter(|line| !line.starts_with('#'));
    let printed: Vec<_> = torch::names().flat_map(torch::overloads).map(Schema::to_string).collect();
    assert!(printed.len() > 4000);
    assert_eq!(printed, table.collect::<Vec<_>>());
}

#[test]
fn rare_forms_print_back() {
    for text in [
        "name",
        "ns::name.overload",
        "f(Dict(str, int[]) a, Future(t) b, (int, (str, t))[]? c) -> (str, t)[]",
        "f(float a=1e+3, float b=-inf, float c=2., complex d=1j, int e=Mean, ScalarType g=torch.long) -> ...",
        r#"f(str a="\"),", str b='x', int[][] c=[[1], []]) -> ()"#,
        "f(Tensor! a, Tensor!? b, Tensor($0! -> ) c, Tensor(a! -> a|b)[] d, *, int e, ...) -> (Tensor x, ...)",
    ] {
        assert_eq!(text.parse::<Schema>().unwrap().to_string(), text);
    }
}

#[test]
fn spacing_is_free() {
    let schema: Schema = "  f ( Tensor ( a ! ) [ ] x , * , int y = 1 )->( Tensor , int ) ".parse().unwrap();
    assert_eq!(schema.to_string(), "f(Tensor(a!)[] x, *, int y=1) -> (Tensor, int)");
}

#[test]
fn errors_say_what_is_missing_and_where() {
    for (text, message) in [
        ("", "an operator's name at column 1"),
        ("aten::", "an operator's name at column 7"),
        ("f(Tensor) -> ()", "an argument's name at column 9"),
        ("f(Tensor é int y) -> ()", "`,` or `)` at column 12"),
        ("f(Tensor x,) -> ()", "a type at column 12"),
        ("f(int[x] a) -> ()", "a size or `]` at column 7"),
        ("f(int a=) -> ()", "a default value at column 9"),
        ("f(str a=\"x) -> ()", "a closing quote at column 18"),
        ("f(..., int a) -> ()", "`)` after `...` at column 6"),
        ("f(*, int a, *, int b) -> ()", "a type at column 13"),
        ("f(int a)", "`->` at column 9"),
        ("f() -> int a b", "the end of the schema at column 14"),
    ] {
        assert_eq!(text.parse::<Schema>().unwrap_err().to_string(), format!("expected {message}"), "{text}");
    }
    for deep in [format!("f({}", "(".repeat(100_000)), format!("f(int a={}", "[".repeat(100_000))] {
        assert_eq!(deep.parse::<Schema>().unwrap_err().expected, "less nesting");
    }
}

#[test]
fn overloads_follow_the_types_of_arguments() {
    let overload = |name, positional: &[Type], keywords: &[(&str, Type)]| {
        torch::resolve(name, positional, keywords).map(|call| call.schema.overload.as_str())
    };
    let none = || Type::Opaque(torch::NONE.into());
    assert_eq!(overload("aten::add", &[TENSOR, TENSOR], &[("alpha", INT)]), Some("Tensor"));
    assert_eq!(overload("aten::add", &[TENSOR, FLOAT], &[]), Some("Scalar"));
    assert_eq!(overload("aten::add", &[TENSOR, TENSOR], &[("out", TENSOR)]), Some("out"));
    assert_eq!(overload("aten::add", &[INT, FLOAT], &[]), Some("int_float"));
    assert_eq!(overload("aten::add", &[list(INT), list(INT)], &[]), Some("t"));
    assert_eq!(overload("aten::div", &[TENSOR, TENSOR], &[("rounding_mode", TEXT)]), Some("Tensor_mode"));
    assert_eq!(overload("aten::to", &[TENSOR, INT, BOOL, BOOL, none()], &[]), Some("dtype"));
    assert_eq!(overload("aten::conv2d", &[TENSOR, TENSOR, none(), INT, TEXT], &[]), Some("padding"));
    assert_eq!(overload("aten::select", &[TENSOR, INT, TENSOR], &[]), Some("int"));
    assert_eq!(overload("aten::format", &[TEXT, INT, TENSOR], &[]), Some(""));
    assert_eq!(overload("aten::relu", &[TEXT], &[]), None);
    assert_eq!(overload("aten::relu", &[TENSOR], &[("self", TENSOR)]), None);
}

#[test]
fn a_call_knows_its_slots_and_results() {
    let call = torch::resolve("aten::zeros", &[list(INT)], &[("pin_memory", BOOL), ("dtype", INT)]).unwrap();
    assert_eq!(call.slots, [0, 4, 1]);
    assert_eq!(torch::resolve("aten::__getitem__", &[list(FLOAT), INT], &[]).unwrap().returns, [FLOAT]);
}

#[test]
fn enumerations_and_defaults_are_spelled_out() {
    let zeros = &torch::overloads("aten::zeros")[0];
    let spelled = |name, code| torch::spell(zeros.argument(name).unwrap(), AttributeValue::Int(code));
    assert_eq!(spelled("dtype", 15).as_str(), Some("bfloat16"));
    assert_eq!(spelled("layout", 0).as_str(), Some("strided"));
    assert_eq!(spelled("dtype", 999).as_int(), Some(999));
    let default = |name, argument| torch::default_value(&torch::operator(name, ""), argument).unwrap();
    assert_eq!(default("aten::mse_loss", "reduction").as_str(), Some("mean"));
    assert_eq!(default("aten::conv2d", "stride").as_ints(), Some(&[1, 1][..]));
    assert_eq!(default("aten::strip", "chars").as_str(), Some(" \n\t\x0c\x0b"));
}

#[test]
fn operators_have_ports_categories_and_pages() {
    let max = torch::operator("aten::max", "dim");
    let outputs: Vec<_> = max.outputs.iter().map(|port| port.name.as_str()).collect();
    assert_eq!((max.key.as_str(), &outputs[..]), ("aten::max", &["values", "indices"][..]));
    assert!(torch::operator("aten::add", "out").inputs[3].hidden);
    assert_eq!(torch::documentation(&max).unwrap(), "https://docs.pytorch.org/docs/stable/generated/torch.max.html");
    for (name, category) in [
        ("aten::_convolution", Category::Layer),
        ("quantized::conv2d_relu", Category::Layer),
        ("quantized::add_relu", Category::Math),
        ("aten::relu_", Category::Activation),
        ("aten::_native_batch_norm_legit_no_training", Category::Normalization),
        ("aten::_to_copy", Category::Transform),
        ("aten::__getitem__", Category::Data),
        ("aten::quantize_per_tensor", Category::Quantization),
        ("mine::relu", Category::Custom),
    ] {
        assert_eq!(torch::operator(name, "").category, category, "{name}");
    }
}
