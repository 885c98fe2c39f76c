//! The facts of `info`, in the shape of its JSON.

use std::collections::BTreeMap;

use opscope_ir::{self as ir, Dim, GraphId, OpId, SecondaryMap, Type};
use serde::Serialize;

use super::modules::{self, ModuleRow};
use super::{active::active_parameters, costs::CostReport, parameters::ParameterReport};
use crate::Model;

#[derive(Debug, Serialize)]
pub struct Report {
    pub format: String,
    pub format_version: String,
    pub producer: String,
    pub name: String,
    pub description: String,
    /// Whether the wiring comes from the architecture's description, and not from the file.
    pub described: bool,
    pub opsets: BTreeMap<String, i64>,
    pub entries: Vec<String>,
    pub entry: Option<String>,
    pub metadata: BTreeMap<String, String>,
    /// Whether some of the metadata may be only a summary.
    #[serde(skip)]
    pub has_lists: bool,
    pub nodes: usize,
    pub nodes_total: usize,
    pub functions: usize,
    pub inputs: Vec<ValueRow>,
    pub outputs: Vec<ValueRow>,
    pub ops: BTreeMap<String, u64>,
    pub ops_total: BTreeMap<String, u64>,
    pub weights: Vec<WeightRow>,
    #[serde(flatten)]
    pub stored: ParameterReport,
    /// For each token, in a described mixture of experts.
    pub active_parameters: Option<u64>,
    pub modules: Vec<ModuleRow>,
    #[serde(flatten)]
    pub costs: CostReport,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ValueRow {
    pub name: String,
    pub dtype: Option<&'static str>,
    pub shape: Option<Vec<Length>>,
    /// The whole type as text, which also tells sequences, maps and sparse tensors.
    #[serde(rename = "type")]
    pub ty: String,
}

#[derive(Debug, Serialize)]
pub struct WeightRow {
    #[serde(flatten)]
    pub value: ValueRow,
    bits_per_weight: Option<f64>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Length {
    Fixed(i64),
    Expression(String),
    Unknown,
}

impl Report {
    pub fn new(model: &Model) -> Self {
        let (ir, metadata) = (&model.ir, &model.ir.metadata);
        let graphs = ir.graphs_within(GraphId::MAIN);
        let rows = |values: &[ir::ValueId]| values.iter().map(|&id| ValueRow::new(&ir[id].name, &ir[id].ty)).collect();
        let inferred = |values: &[ir::ValueId]| {
            values.iter().map(|&id| ValueRow::new(&ir[id].name, model.shapes().ty(id))).collect()
        };
        let is_sized = model.analysis.overrides != Default::default();
        let domain = |opset: &ir::Opset| if opset.domain.is_empty() { "ai.onnx".into() } else { opset.domain.clone() };
        Self {
            format: metadata.format.clone(),
            format_version: metadata.format_version.clone(),
            producer: metadata.producer.clone(),
            name: if metadata.class.is_empty() { ir.main().name.clone() } else { metadata.class.clone() },
            description: metadata.description.clone(),
            described: opscope_ops::described::is_described(ir),
            opsets: metadata.opsets.iter().map(|opset| (domain(opset), opset.version)).collect(),
            entries: metadata.entries.clone(),
            entry: metadata.entry.clone(),
            metadata: metadata.properties.iter().cloned().collect(),
            has_lists: !ir.metadata_lists.is_empty(),
            nodes: ir.main().nodes.len(),
            nodes_total: graphs.iter().map(|&graph| ir[graph].nodes.len()).sum(),
            functions: ir.functions.len(),
            inputs: if is_sized { inferred(&ir.main().inputs) } else { rows(&ir.main().inputs) },
            outputs: inferred(&ir.main().outputs),
            ops: operator_counts(ir, &[GraphId::MAIN]),
            ops_total: operator_counts(ir, &graphs),
            weights: ir.main().weights.iter().map(|&weight| WeightRow::new(ir, weight)).collect(),
            stored: ParameterReport::new(model),
            active_parameters: active_parameters(model),
            modules: modules::rows(model),
            costs: CostReport::new(model),
            warnings: model.warnings().map(str::to_owned).collect(),
        }
    }
}

impl WeightRow {
    fn new(model: &ir::Model, weight: ir::ValueId) -> Self {
        let bits_per_weight = model.weight(weight).and_then(ir::Weight::bits_per_element);
        Self { value: ValueRow::as_stored(model, weight, &model[weight].ty), bits_per_weight }
    }
}

impl ValueRow {
    /// A weight in blocks has their type, though operators see float32.
    pub fn as_stored(model: &ir::Model, value: ir::ValueId, ty: &Type) -> Self {
        let row = Self::new(&model[value].name, ty);
        let Some((tensor, blocks)) = model[value].weight().and_then(|it| Some((it, it.blocks()?))) else { return row };
        Self { dtype: Some(blocks.type_name()), ty: tensor.type_text(), ..row }
    }

    pub fn new(name: &str, ty: &Type) -> Self {
        Self {
            name: name.to_owned(),
            dtype: ty.dtype().map(ir::DType::name),
            shape: ty.shape().map(|shape| shape.iter().map(Length::new).collect()),
            ty: ty.to_string(),
        }
    }
}

impl Length {
    pub fn new(dim: &Dim) -> Self {
        match dim.fixed() {
            Some(length) => Self::Fixed(length),
            None if dim.is_known() => Self::Expression(dim.to_string()),
            None => Self::Unknown,
        }
    }
}

fn operator_counts(model: &ir::Model, graphs: &[GraphId]) -> BTreeMap<String, u64> {
    let mut uses = SecondaryMap::<OpId, u64>::new();
    graphs.iter().flat_map(|&graph| &model[graph].nodes).for_each(|&node| uses[model[node].op] += 1);
    let mut counts = BTreeMap::new();
    for (op, &count) in uses.iter().filter(|&(_, &count)| count > 0) {
        *counts.entry(model[op].key.clone()).or_default() += count;
    }
    counts
}
