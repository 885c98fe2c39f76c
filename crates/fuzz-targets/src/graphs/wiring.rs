//! Many plain nodes, in any modules and joined in any way, cycles included. Stretches repeat, as layers do.

use serde_json::{Value, json};

use super::Choices;

const OPERATORS: &[&str] = &["Relu", "Add", "MatMul", "Mul", "Identity", "Shape", "Reshape", "Constant", "Softmax"];
const MODULES: &[&str] = &["", "", "attention", "attention.query", "attention.key", "mlp", "mlp.0", "mlp.1", "norm"];
const MOST_NODES: usize = 45;

enum Operand {
    /// The result of the node that lies so many before, or after if negative.
    Back(isize),
    Weight,
    Shared(usize),
}

struct Step {
    operator: &'static str,
    module: &'static str,
    operands: Vec<Operand>,
}

pub fn wiring(input: &[u8]) -> Vec<u8> {
    let mut choices = Choices::new(input);
    let has_modules = !choices.one_in(3);
    let (mut nodes, mut values) = (Vec::new(), vec![json!({"name": "v-1", "dtype": "float32", "shape": ["n", 4]})]);
    while !choices.are_used_up() && nodes.len() < MOST_NODES {
        let steps: Vec<_> = (0..=choices.below(6)).map(|_| step(&mut choices)).collect();
        let stack = choices.among(&["layers", "encoder.layers", "decoder.blocks", "encoder", ""]);
        for layer in 0..choices.among(&[1, 1, 2, 3, 4]) {
            for step in &steps {
                let index = nodes.len();
                let scope = has_modules.then(|| format!("{stack}.{layer}.{}", step.module));
                let inputs: Vec<_> = step.operands.iter().map(|operand| name(operand, index, &mut values)).collect();
                let (name, result) = (format!("n{index}"), format!("v{index}"));
                nodes.push(
                    json!({"op": step.operator, "name": name, "scope": scope, "inputs": inputs, "outputs": [result]}),
                );
            }
        }
    }
    json!({"opsets": [{"domain": "", "version": 21}], "values": values, "nodes": nodes}).to_string().into_bytes()
}

fn step(choices: &mut Choices) -> Step {
    let operand = |choices: &mut Choices| match choices.below(32) {
        0..12 => Operand::Back(1),
        12..22 => Operand::Back(2 + choices.below(6) as isize),
        22..26 => Operand::Weight,
        26..31 => Operand::Shared(choices.below(8)),
        _ => Operand::Back(-(choices.below(8) as isize)),
    };
    let operands = (0..choices.among(&[1, 1, 1, 1, 2, 2, 0, 3])).map(|_| operand(choices)).collect();
    Step { operator: choices.among(OPERATORS), module: choices.among(MODULES), operands }
}

fn name(operand: &Operand, reader: usize, values: &mut Vec<Value>) -> String {
    match operand {
        Operand::Back(distance) => format!("v{}", reader as isize - distance),
        Operand::Shared(index) => format!("v{index}"),
        Operand::Weight => {
            let name = format!("w{}", values.len());
            values.push(json!({"name": name, "dtype": "float32", "shape": [4, 4], "weight": {}}));
            name
        }
    }
}
