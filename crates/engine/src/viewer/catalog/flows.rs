//! How values pass into, around and out of bodies. Any other operator's results depend on all its inputs.

use opscope_ir::{AttributeValue, Graph, Kind, Model, Node, NodeId, ValueId};
use opscope_render::subject_code;
use opscope_view::Subject;

/// Pairs of subjects, of which the second depends on the first. What decides all results passes through the operator.
pub fn all(model: &Model) -> Vec<[u32; 2]> {
    let mut pairs = Vec::new();
    for (id, node) in model.nodes.iter().filter(|&(id, _)| model.has_bodies(id)) {
        let mut flows = Flows { id, node, pairs: &mut pairs };
        node.present_outputs().for_each(|result| flows.pair(Subject::Node(id), Subject::Value(result)));
        for (_, body) in node.bodies() {
            let (body, operator) = (&model[body], model.op(id));
            let is_known = match (operator.kind, operator.name.as_str()) {
                (Kind::If, _) => flows.branch(body),
                (Kind::Loop, "Loop") => flows.counted_loop(body),
                (Kind::Loop, "Scan") => flows.scan(body),
                _ => None,
            };
            if is_known.is_none() {
                flows.unknown(body);
            }
        }
    }
    pairs
}

/// Each kind of body gives `None` if it does not fit its operator.
struct Flows<'a> {
    id: NodeId,
    node: &'a Node,
    pairs: &'a mut Vec<[u32; 2]>,
}

impl Flows<'_> {
    fn branch(&mut self, body: &Graph) -> Option<()> {
        let (deciding, handed) = self.node.inputs.split_at(self.node.inputs.len().checked_sub(body.inputs.len())?);
        self.returns(&body.outputs)?;
        self.decide(deciding.iter().flatten());
        self.join(handed.iter().copied(), &body.inputs);
        Some(())
    }

    /// A count and a condition, then the carried values.
    fn counted_loop(&mut self, body: &Graph) -> Option<()> {
        let (deciding, initial) = self.node.inputs.split_at_checked(2)?;
        let (counters, carried) = body.inputs.split_at(body.inputs.len().checked_sub(initial.len())?);
        let (condition, results) = body.outputs.split_first()?;
        self.returns(results)?;
        self.decide(deciding.iter().flatten().chain([condition]));
        for condition in [deciding[1], Some(*condition)] {
            self.join([condition], counters.get(1..).unwrap_or_default());
        }
        self.join(initial.iter().copied(), carried);
        self.join(results.iter().copied().map(Some), carried);
        // The body may never run.
        self.join(initial.iter().copied(), &self.node.present_outputs().collect::<Vec<_>>());
        Some(())
    }

    /// The states, then the sequences.
    fn scan(&mut self, body: &Graph) -> Option<()> {
        let &AttributeValue::Int(sequences) = self.node.attribute("num_scan_inputs")? else { return None };
        let states = body.inputs.len().checked_sub(sequences.try_into().ok()?)?;
        (self.node.inputs.len() == body.inputs.len()).then_some(())?;
        self.returns(&body.outputs)?;
        self.join(self.node.inputs.iter().copied(), &body.inputs);
        self.join(body.outputs.iter().copied().map(Some), &body.inputs[..states]);
        Some(())
    }

    /// Everything may depend on everything.
    fn unknown(&mut self, body: &Graph) {
        self.decide(self.node.inputs.iter().flatten().chain(&body.outputs));
        body.inputs.iter().for_each(|&input| self.pair(Subject::Node(self.id), Subject::Value(input)));
    }

    fn returns(&mut self, results: &[ValueId]) -> Option<()> {
        let outputs: Vec<_> = self.node.present_outputs().collect();
        (outputs.len() == results.len()).then(|| self.join(results.iter().copied().map(Some), &outputs))
    }

    fn decide<'v>(&mut self, values: impl Iterator<Item = &'v ValueId>) {
        values.for_each(|&value| self.pair(Subject::Value(value), Subject::Node(self.id)));
    }

    fn join(&mut self, sources: impl IntoIterator<Item = Option<ValueId>>, targets: &[ValueId]) {
        for (source, &target) in sources.into_iter().zip(targets) {
            source.into_iter().for_each(|source| self.pair(Subject::Value(source), Subject::Value(target)));
        }
    }

    fn pair(&mut self, from: Subject, to: Subject) {
        self.pairs.push([from, to].map(subject_code));
    }
}
