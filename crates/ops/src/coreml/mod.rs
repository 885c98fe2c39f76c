//! Core ML's operators: the layers of neural networks, the operations of ML programs, and whole models of other kinds.

mod arguments;
mod category;
mod layers;
mod operands;
mod program;
mod rules;

pub use operands::operands;
use opscope_ir::{Attribute, AttributeValue, DType, Kind, Node, Operator, Port, TensorType, Type};

use crate::{
    AttributeRole, Definition, OperatorSet,
    settings::Fused,
    shapes::{Element, Site},
};

const LAYER_DOMAIN: &str = "coreml";
const PROGRAM_DOMAIN: &str = "mil";

/// What Core ML does between a declared array and the rank that the layers of an older network have.
pub const ARRAY_MAPPING: &str = "arrayMapping";

pub struct CoreMl;

/// A layer or a whole model. `variant` chooses among the functions of a layer that has several, such as `pooling`.
pub fn layer(name: &str, variant: &str, inputs: Vec<Port>) -> Operator {
    adopt(Operator { overload: variant.to_owned(), inputs, ..Operator::new(LAYER_DOMAIN, name) })
}

pub fn operation(name: &str, inputs: Vec<Port>) -> Operator {
    adopt(Operator { inputs, ..Operator::new(PROGRAM_DOMAIN, name) })
}

fn adopt(operator: Operator) -> Operator {
    let operator = CoreMl.adopt(Operator { key: operator.name.clone(), ..operator });
    Operator { category: category::of(&operator), ..operator }
}

impl OperatorSet for CoreMl {
    fn name(&self) -> &'static str {
        "coreml"
    }

    fn claims(&self, operator: &Operator) -> bool {
        self.is_main_domain(&operator.domain)
    }

    fn define(&self, operator: &Operator) -> Option<Definition> {
        match operator.domain.as_str() {
            LAYER_DOMAIN => layers::define(&operator.name, &operator.overload),
            _ => program::define(&operator.name),
        }
    }

    fn documentation(&self, operator: &Operator) -> Option<String> {
        let page = match operator.domain.as_str() {
            LAYER_DOMAIN => "mlmodel/Format/NeuralNetwork.html",
            _ => "source/coremltools.converters.mil.mil.ops.defs.html",
        };
        (operator.kind != Kind::Unknown).then(|| format!("https://apple.github.io/coremltools/{page}"))
    }

    fn is_main_domain(&self, domain: &str) -> bool {
        matches!(domain, LAYER_DOMAIN | PROGRAM_DOMAIN)
    }

    fn is_default(&self, _: &Operator, Attribute { value, .. }: &Attribute) -> bool {
        matches!(value, AttributeValue::None | AttributeValue::Bool(false))
    }

    fn attribute_role(&self, operator: &Operator, attribute: &str) -> AttributeRole {
        const WINDOW: [&str; 8] =
            ["kernel", "stride", "dilation", "pad", "customPadding", "groups", "nGroups", "asymmetryMode"];
        let slides = matches!(operator.kind, Kind::Convolution | Kind::Pool(_));
        match attribute {
            "kernelChannels"
            | "outputChannels"
            | "inputChannels"
            | "inputDim"
            | "vocabSize"
            | "embeddingSize"
            | "channels"
            | "normalizedShape"
            | "shapeScale"
            | "shapeBias"
            | "classes"
            | "epsilon"
            | "eps"
            | "NonlinearityType"
            | "seed"
            | "validate_indices"
            | "begin_mask"
            | "end_mask"
            | "squeeze_mask"
            | "beginMasks"
            | "endMasks"
            | "squeezeMasks"
            | "avgPoolExcludePadding"
            | "exclude_padding_from_average"
            | "output_shape"
            | "outputShape" => AttributeRole::Tuning,
            _ if attribute.starts_with("has") || attribute.starts_with("weightMatrix") => AttributeRole::Tuning,
            "ConvolutionPaddingType" | "PoolingPaddingType" => AttributeRole::Window,
            _ if slides && WINDOW.iter().any(|start| attribute.starts_with(start)) => AttributeRole::Window,
            "dtype" | "output_dtype" => AttributeRole::ElementType,
            _ => AttributeRole::Setting,
        }
    }

    fn element_type(&self, value: &AttributeValue) -> Option<DType> {
        DType::from_spelling(&value.as_str()?.replace("fp", "float"))
    }

    fn fused(&self, site: &Site) -> Option<Fused> {
        (site.operator().kind == Kind::Attention).then(|| program::attention(site))
    }

    /// A program stores every type. Layers compute in floats, whatever they are given.
    fn declare_outputs(&self, site: &mut Site, _: &[Element]) {
        let unstated = (site.operator().domain == LAYER_DOMAIN).then_some(DType::Float32);
        for slot in 0..site.output_count() {
            let ty = match site.node.output(slot).map(|output| &site.model[output].ty) {
                None | Some(Type::Unknown | Type::Tensor(_)) => {
                    Type::Tensor(TensorType { dtype: site.stored_dtype(slot).or(unstated), shape: None })
                }
                Some(other) => other.clone(),
            };
            site.set(slot, ty);
        }
    }

    fn may_have_effects(&self, operator: &Operator, node: &Node) -> bool {
        operator.name == "write_state" || node.outputs.is_empty() || node.bodies().next().is_some()
    }
}
