//! Saving a part of an ONNX model as a model of its own.

mod choice;

use std::fmt;

use opscope_formats::onnx::{Destination, Part};
use opscope_ir::{Type, ValueId};
use opscope_passes::extract::Cut;
use serde_json::json;

use crate::{
    Control, Error, Export, Model, Result,
    export::{self, Remarks},
    info::{ValueRow, value_section},
    json::document,
    styled::{HEADING, numbers::counted},
};

/// Which part to extract. The name of a node or a module stands for its results.
#[derive(Clone, Debug, Default)]
pub struct ExtractOptions {
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub scope: Option<String>,
    pub taps: Vec<String>,
}

/// What an extracted model holds. It displays as the text of `opscope extract`.
#[derive(Debug)]
pub struct Extracted {
    nodes: usize,
    weights: usize,
    functions: usize,
    inputs: Vec<ValueRow>,
    outputs: Vec<ValueRow>,
    warnings: Vec<String>,
}

impl Model {
    /// A part of an ONNX model, with inferred types and only the weights and functions that it needs.
    pub fn extract(
        &self,
        options: &ExtractOptions,
        destination: Option<&Destination>,
    ) -> Result<(Extracted, Export<'static>)> {
        if self.ir.stored.is_none() {
            return Err(Error::new(format!("only ONNX models can be cut, and this is {}", self.ir.metadata.format))
                .pointing_to("", Control::DrawPart, " draw a part of any model"));
        }
        let mut warnings = Vec::new();
        let Cut { inputs, outputs, nodes, weights, functions } = choice::choose(self, options, &mut warnings)?;
        self.vet_ends(&inputs, &outputs, &mut warnings)?;
        let part = Part { inputs, outputs, nodes, weights, functions };
        let remarks = Remarks { warnings, ..Remarks::default() };
        let mut file = export::onnx::export(self, destination, true, Some(&part), remarks)?;
        let rows = |values: &[ValueId]| {
            values.iter().map(|&value| ValueRow::new(&self.ir[value].name, self.shapes().ty(value))).collect()
        };
        let extracted = Extracted {
            nodes: part.nodes.len(),
            weights: part.weights.len(),
            functions: part.functions.len(),
            inputs: rows(&part.inputs),
            outputs: rows(&part.outputs),
            warnings: std::mem::take(&mut file.remarks.warnings),
        };
        Ok((extracted, file))
    }

    /// A runtime needs each input's element type; ONNX's checker also wants every rank.
    fn vet_ends(&self, inputs: &[ValueId], outputs: &[ValueId], warnings: &mut Vec<String>) -> Result<()> {
        let (ir, shapes) = (&self.ir, self.shapes());
        let lacks = |value: ValueId, part: fn(&opscope_ir::TensorType) -> bool| {
            *shapes.ty(value) == Type::Unknown || shapes.ty(value).as_tensor().is_some_and(part)
        };
        let mut new_inputs = inputs.iter().filter(|&&input| ir[input].producer().is_some());
        if let Some(&input) = new_inputs.find(|&&input| lacks(input, |ty| ty.dtype.is_none())) {
            return Err(Error::new(format!("'{}' cannot be an input, as its element type is unknown", ir[input].name))
                .pointing_to("", Control::Show, " tells where inference stopped; cut before that operator"));
        }
        let rankless: Vec<_> =
            inputs.iter().chain(outputs).copied().filter(|&end| lacks(end, |ty| ty.shape.is_none())).collect();
        if !rankless.is_empty() {
            let names = choice::listed(ir, &rankless);
            warnings.push(format!("no rank is known for {names}; onnxruntime accepts that, but onnx.checker does not"));
        }
        Ok(())
    }
}

impl Extracted {
    /// How the result falls short, such as an input that nothing reads.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// The document that `opscope extract --json` prints.
    pub fn to_json(&self) -> String {
        let Self { nodes, weights, functions, inputs, outputs, warnings } = self;
        document(json!({
            "nodes": nodes, "functions": functions, "weight_count": weights,
            "inputs": inputs, "outputs": outputs, "warnings": warnings,
        }))
    }

    /// The text with its styles.
    #[doc(hidden)]
    pub fn styled(&self) -> String {
        let counts = [(self.nodes, "operator"), (self.weights, "weight"), (self.functions, "function")];
        let counts = counts.into_iter().filter(|&(count, noun)| count > 0 || noun == "operator");
        let summary = counts.map(|(count, noun)| counted(count as u64, noun)).collect::<Vec<_>>().join(", ");
        let ends = [value_section("Inputs", &self.inputs), value_section("Outputs", &self.outputs)];
        format!("{HEADING}Extracted {summary}{HEADING:#}\n{}", ends.into_iter().flatten().collect::<String>())
    }
}

impl fmt::Display for Extracted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::styled::plain(&self.styled()))
    }
}
