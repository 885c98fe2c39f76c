//! All that analyses ask of an operator set.

use std::collections::BTreeMap;

use opscope_ir::{
    Activation, Attribute, AttributeValue, DType, GraphId, Kind, Literal, Model, Node, NodeId, Operator, Quantization,
    Severity, Uses, ValueId,
};

use crate::{
    Definition,
    settings::{Fused, Settings},
    shapes::{Arguments, Element, Inferred, Site},
};

/// The operators of one framework. Only the first three methods are needed.
pub trait OperatorSet: Sync {
    /// The value of [`Operator::set`].
    fn name(&self) -> &'static str;

    /// Whether an operator is of this set, judging by its domain, name and version.
    fn claims(&self, operator: &Operator) -> bool;

    /// `None` for an operator that the set does not know.
    fn define(&self, operator: &Operator) -> Option<Definition>;

    /// Fills in the operator's set and kind. A reader does this last, before it interns the operator.
    fn adopt(&self, operator: Operator) -> Operator {
        let definition = self.define(&operator);
        let kind = definition.map_or(Kind::Unknown, |definition| definition.kind);
        let is_quantized = definition.is_some_and(|definition| definition.is_quantized);
        let operator = Operator { set: self.name(), kind, is_quantized, ..operator };
        match operator.function {
            Some(function) => operator.calling(function),
            None => operator,
        }
    }

    /// The address of the operator's reference page.
    fn documentation(&self, _operator: &Operator) -> Option<String> {
        None
    }

    /// Whether a card leaves the domain out, as most of the set's operators have it.
    fn is_main_domain(&self, domain: &str) -> bool {
        domain.is_empty()
    }

    /// The value that an attribute has when a node leaves it out.
    fn default_value(&self, _operator: &Operator, _attribute: &str) -> Option<AttributeValue> {
        None
    }

    /// Every attribute that has a [default](Self::default_value), with it.
    fn defaults(&self, _operator: &Operator) -> Vec<(String, AttributeValue)> {
        Vec::new()
    }

    /// Whether leaving the attribute out would change nothing.
    fn is_default(&self, operator: &Operator, attribute: &Attribute) -> bool {
        match self.default_value(operator, &attribute.name) {
            Some(default) => Literal(&default).to_string() == Literal(&attribute.value).to_string(),
            None => matches!(attribute.value, AttributeValue::None | AttributeValue::Bool(false)),
        }
    }

    fn attribute_role(&self, _operator: &Operator, _attribute: &str) -> AttributeRole {
        AttributeRole::Setting
    }

    /// The element type that the value of an attribute of [that role](AttributeRole::ElementType) names.
    fn element_type(&self, value: &AttributeValue) -> Option<DType> {
        DType::from_spelling(value.as_str()?)
    }

    /// For cards alone: what the attributes of an operator without a definition seem to say.
    fn apparent_settings(&self, _operator: &Operator, _node: &Node) -> Option<Settings> {
        None
    }

    /// The activation that a node applies to its own result.
    fn fused_activation(&self, _operator: &Operator, _node: &Node) -> Option<Activation> {
        None
    }

    /// What a node of attention, experts or group normalization says about its layer.
    fn fused(&self, _site: &Site) -> Option<Fused> {
        None
    }

    /// The part of a node's or weight's name that may tell its module, where a converter adds steps of its own.
    fn source_name<'a>(&self, name: &'a str) -> &'a str {
        name
    }

    /// The body that an `If` always runs, where its condition is written on the node.
    fn only_branch(&self, _node: &Node) -> Option<GraphId> {
        None
    }

    /// A node's arguments, where they are not simply its inputs.
    fn arguments<'m>(&self, _model: &'m Model, _node: &'m Node) -> Option<Arguments<'m>> {
        None
    }

    /// Whether its operators that work element by element need equal shapes, so that most broadcasts only serve those.
    fn broadcasts_explicitly(&self) -> bool {
        false
    }

    /// Gives a node's outputs their types, so that a rule need only add shapes.
    fn declare_outputs(&self, site: &mut Site, elements: &[Element]) {
        site.declare_tensors(elements);
    }

    /// The quantization of values, where it is the set's operators that state it and not the file.
    fn implied_quantization(&self, _model: &Model) -> BTreeMap<ValueId, Quantization> {
        BTreeMap::new()
    }

    /// The float operator that a quantized node stands for, if that has another name or other operands.
    fn float_form<'m>(&self, _model: &'m Model, _uses: &Uses, _node: NodeId) -> Option<FloatForm<'m>> {
        None
    }

    /// The attributes that hold an operator's weights, as lists of floats or as tensors.
    fn learned_attributes(&self, _operator: &Operator) -> &'static [&'static str] {
        &[]
    }

    /// Whether a node may matter though nothing reads its results.
    fn may_have_effects(&self, _operator: &Operator, _node: &Node) -> bool {
        false
    }

    /// What is wrong with every use of an operator. Its nodes are then checked no further.
    fn operator_fault(&self, _operator: &Operator) -> Option<Fault> {
        None
    }

    /// How a node's ports and attributes depart from what its operator takes.
    fn node_faults(&self, _operator: &Operator, _node: &Node) -> Vec<Fault> {
        Vec::new()
    }

    /// A conflict if a node cannot run for a reason that does not bear on its results' shapes. Only `check` asks.
    fn check_requirements(&self, _site: &Site) -> Inferred {
        Ok(())
    }

    /// For each input port, the element types that it takes. The last stands for all further ports.
    fn input_constraints(&self, _operator: &Operator) -> Vec<Option<Constraint>> {
        Vec::new()
    }

    /// Whether runtimes refuse a model that stores a wrong element type for a result.
    fn enforces_stored_types(&self) -> bool {
        false
    }
}

/// What an attribute is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeRole {
    /// It says something about the network, and is none of the below.
    Setting,
    /// A kernel's size, stride, padding, dilation or groups, which [settings](crate::settings) give in one spelling.
    Window,
    ElementType,
    /// It names the [fused activation](OperatorSet::fused_activation).
    Activation,
    /// A scale or zero point. Like a weight, it differs between layers that are otherwise equal.
    Calibration,
    /// It tunes how a result is computed, as an epsilon does.
    Tuning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub severity: Severity,
    /// The rest of a sentence that starts with the node: `lacks its input B`.
    pub predicate: String,
}

/// What one input may be.
#[derive(Clone, Debug)]
pub struct Constraint {
    /// Inputs with the same variable must have the same element type.
    pub variable: &'static str,
    pub allowed: Vec<DType>,
}

/// A float operator, as a quantized node and its helpers compute it.
pub struct FloatForm<'a> {
    pub domain: &'static str,
    pub name: &'a str,
    /// In the float operator's order. The node's other inputs are scales and zero points.
    pub operands: Vec<Option<ValueId>>,
    /// The nodes that only rescale its result, of which the last gives the float operator's.
    pub helpers: Vec<NodeId>,
}
