use opscope_ir::{DType, Type};
use opscope_passes::modules::{Role, Roles};

use crate::sketch::Sketch;

#[test]
fn sizes_and_what_follows_from_them_are_hidden() {
    let mut s = Sketch::new();
    let (x, first, rest) = (s.input("x"), s.integers(&[0]), s.integers(&[-1]));
    let measured = s.op("", "Transpose", &[x]);
    let shape = s.op("", "Shape", &[measured]);
    let batch = s.op("", "Gather", &[shape, first]);
    let target = s.op("", "Concat", &[batch, rest]);
    let y = s.op("", "Reshape", &[x, target]);
    let nodes = [first, measured, shape, batch, target, y].map(|value| s.node(value));
    let roles = Roles::new(&s.finish(&[y]));
    let sizes = Role::ShapeArithmetic;
    assert_eq!(nodes.map(|node| roles.of(node)), [Role::Constant, sizes, sizes, sizes, sizes, Role::Compute]);
    assert_eq!((roles.source(target), roles.source(y)), (None, Some(y)));
}

#[test]
fn layers_stay_visible_even_without_data() {
    let mut s = Sketch::new();
    let (x, table) = (s.input("x"), s.weight("positions", &[16, 4]));
    let shape = s.op("", "Shape", &[x]);
    let layers = [("MatMul", [table, table]), ("Softmax", [shape, shape]), ("Gather", [table, shape])];
    let results = layers.map(|(name, inputs)| s.op("", name, &inputs));
    let sum = s.op("", "Sum", &[&results[..], &[x]].concat());
    let nodes = results.map(|value| s.node(value));
    let roles = Roles::new(&s.finish(&[sum]));
    assert_eq!(nodes.map(|node| roles.of(node)), [Role::Compute; 3]);
}

#[test]
fn an_output_made_of_sizes_is_shown() {
    let mut s = Sketch::new();
    let (x, first) = (s.input("x"), s.integers(&[0]));
    let shape = s.op("", "Shape", &[x]);
    let count = s.op("", "Gather", &[shape, first]);
    let nodes = [first, shape, count].map(|value| s.node(value));
    let roles = Roles::new(&s.finish(&[count]));
    assert_eq!(nodes.map(|node| roles.of(node)), [Role::Constant, Role::Compute, Role::Compute]);
}

#[test]
fn a_weight_is_found_behind_its_preparation() {
    let mut s = Sketch::new();
    let (x, weight, scale) = (s.input("x"), s.weight("w", &[4, 4]), s.weight("scale", &[]));
    let real = s.op("", "DequantizeLinear", &[weight, scale]);
    let turned = s.op("", "Transpose", &[real]);
    let y = s.op("", "MatMul", &[x, turned]);
    let roles = Roles::new(&s.finish(&[y]));
    assert_eq!((roles.stored(turned), roles.stored(x)), (Some(weight), None));
}

#[test]
fn only_a_whole_quantization_pair_passes_its_value_on() {
    let mut s = Sketch::new();
    let (x, scale) = (s.input("x"), s.weight("scale", &[]));
    let paired = s.op("", "QuantizeLinear", &[x, scale]);
    let back = s.op("", "DequantizeLinear", &[paired, scale]);
    let lone = s.op("", "QuantizeLinear", &[back, scale]);
    let nodes = [paired, back, lone].map(|value| s.node(value));
    let roles = Roles::new(&s.finish(&[lone]));
    assert_eq!(nodes.map(|node| roles.of(node)), [Role::Quantization, Role::Quantization, Role::Compute]);
    assert_eq!(roles.source(back), Some(x));
}

#[test]
fn a_cast_that_changes_nothing_is_an_identity() {
    let mut s = Sketch::new();
    let x = s.input("x");
    let same = s.op("", "Cast", &[x]);
    let half = s.op("", "Cast", &[same]);
    let (narrow, wide) = (Type::tensor(DType::Float16, [4]), Type::tensor(DType::Float32, [4]));
    let roles = Roles::with_types(&s.finish(&[half]), |value| if value == half { &narrow } else { &wide });
    assert_eq!((roles.source(same), roles.source(half)), (Some(x), Some(half)));
}
