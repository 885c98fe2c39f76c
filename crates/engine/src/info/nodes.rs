//! `info --nodes`: a row for each operator.

use std::fmt;

use opscope_ir::{self as ir, EntityRef, GraphId, NodeId, Owner};
use serde::Serialize;

use super::{
    costs::{Stopped, node_name},
    csv::{BETWEEN_OUTPUTS, HEADER, inert},
    report::{Length, ValueRow},
    text::shortened,
};
use crate::{
    Model,
    json::document,
    progress,
    styled::{
        ACCENT, Cell, FAINT, Table,
        numbers::{bytes, grouped},
        section,
    },
};

/// Each operator's outputs and costs. It displays as the text of `opscope info --nodes`.
#[derive(Debug)]
pub struct NodeTable {
    nodes: Vec<Row>,
    /// A title for each graph.
    graphs: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Row {
    name: String,
    op: String,
    graph: usize,
    outputs: Vec<Output>,
    parameters: u64,
    weight_bytes: u64,
    macs: Length,
    activation_bytes: Length,
}

#[derive(Debug, Serialize)]
struct Output {
    #[serde(flatten)]
    value: ValueRow,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped_at: Option<Stopped>,
}

impl Model {
    /// Lists the operators of the main graph, then those of bodies and functions.
    pub fn nodes(&self) -> NodeTable {
        self.costs();
        progress::phase("summarising");
        let nodes = self.ir.graphs.values().flat_map(|graph| &graph.nodes).map(|&node| Row::new(self, node));
        let graphs = self.ir.graphs.keys().map(|graph| title(&self.ir, graph));
        NodeTable { nodes: nodes.collect(), graphs: graphs.collect() }
    }
}

pub fn title(model: &ir::Model, graph: GraphId) -> String {
    match model[graph].owner {
        Owner::Model => "main graph".to_owned(),
        Owner::Function(function) => format!("function {}", model[function].name),
        Owner::Node(node) => {
            let role = model[node].bodies().find(|&(_, body)| body == graph).map_or("body", |(role, _)| role);
            format!("{role} of {}", node_name(model, node))
        }
    }
}

impl Row {
    fn new(model: &Model, node: NodeId) -> Self {
        let (ir, shapes, costs) = (&model.ir, model.shapes(), model.costs());
        let outputs = ir[node].present_outputs().map(|value| Output {
            value: ValueRow::new(&ir[value].name, shapes.ty(value)),
            stopped_at: shapes.reason(value).map(|stop| Stopped::new(ir, stop)),
        });
        Self {
            name: ir[node].name.clone(),
            op: ir.op(node).key.clone(),
            graph: ir[node].graph.index(),
            outputs: outputs.collect(),
            parameters: costs.weights_of(node).parameters,
            weight_bytes: costs.weights_of(node).bytes,
            macs: Length::new(costs.macs_of(shapes, node)),
            activation_bytes: Length::new(&costs.activation_bytes_of(ir, shapes, node)),
        }
    }

    fn each_output(&self, part: fn(&ValueRow) -> &str) -> String {
        self.outputs.iter().map(|output| part(&output.value)).collect::<Vec<_>>().join(BETWEEN_OUTPUTS)
    }

    fn cells(&self) -> [Cell; 6] {
        let figure = |length: &Length, number: fn(u64) -> String| match length {
            Length::Fixed(0) => String::new(),
            Length::Fixed(value) => number(value.unsigned_abs()),
            Length::Expression(formula) => shortened(formula),
            Length::Unknown => "?".to_owned(),
        };
        let name = if self.name.is_empty() { &self.each_output(|value| &value.name) } else { &self.name };
        [
            Cell::left(shortened(name)),
            Cell::left(shortened(&self.op)),
            Cell::left(shortened(&self.each_output(|value| &value.ty))).styled(ACCENT),
            Cell::right(if self.parameters == 0 { String::new() } else { grouped(self.parameters) }),
            Cell::right(figure(&self.macs, grouped)),
            Cell::right(figure(&self.activation_bytes, bytes)),
        ]
    }

    fn record(&self) -> [String; 9] {
        let figure = |length: &Length| match length {
            Length::Fixed(value) => value.to_string(),
            Length::Expression(formula) => inert(formula),
            Length::Unknown => String::new(),
        };
        [
            inert(&self.name),
            inert(&self.op),
            self.graph.to_string(),
            inert(&self.each_output(|value| &value.name)),
            inert(&self.each_output(|value| &value.ty)),
            self.parameters.to_string(),
            self.weight_bytes.to_string(),
            figure(&self.macs),
            figure(&self.activation_bytes),
        ]
    }
}

impl NodeTable {
    /// The document that `opscope info --nodes --json` prints.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Members<'a> {
            nodes: &'a [Row],
            graphs: &'a [String],
        }
        document(Members { nodes: &self.nodes, graphs: &self.graphs })
    }

    /// The table that `opscope info --nodes --csv` prints.
    pub fn to_csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for record in [HEADER.map(str::to_owned)].into_iter().chain(self.nodes.iter().map(Row::record)) {
            writer.write_record(record).expect("writing to memory succeeds");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("writing to memory succeeds")).into_owned()
    }

    /// The text with its styles.
    #[doc(hidden)]
    pub fn styled(&self) -> String {
        let tables = self.nodes.chunk_by(|a, b| a.graph == b.graph).map(|rows| {
            let mut table = Table::default();
            let texts = ["Name", "Operator", "Outputs"].map(Cell::left).into_iter();
            table.row(
                texts.chain(["Parameters", "MACs", "Activations"].map(Cell::right)).map(|cell| cell.styled(FAINT)),
            );
            rows.iter().for_each(|row| table.row(row.cells()));
            section("Operators", &shortened(&self.graphs[rows[0].graph]), table)
        });
        tables.collect::<String>().trim_start_matches('\n').to_owned()
    }
}

impl fmt::Display for NodeTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::styled::plain(&self.styled()))
    }
}
