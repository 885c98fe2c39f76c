//! A lower bound on time: each operator takes as long as its arithmetic or its reading, whichever is slower.

use opscope_ir::NodeId;
use opscope_passes::{
    fit::{Step, Work},
    modules::GroupKind,
    shapes::Shapes,
};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{SEQUENCE, memory::Question};
use crate::{Model, info::node_name};

const FLOPS_PER_MAC: f64 = 2.0;

#[derive(Debug, Serialize)]
pub struct Times {
    /// One run at the sizes that are set, which for a language model reads the prompt.
    pub run: Option<Bound>,
    /// The next token of each sequence.
    pub token: Option<Bound>,
    #[serde(skip)]
    pub run_title: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Bound {
    #[serde(flatten)]
    pub whole: Time,
    /// The slowest first.
    pub modules: Vec<ModuleTime>,
    /// How many of what are done in that time.
    #[serde(skip)]
    pub done: (f64, &'static str),
}

#[derive(Debug, Serialize)]
pub struct ModuleTime {
    /// With `*` for each number, so that it stands for that module of all layers.
    pub path: String,
    #[serde(flatten)]
    pub time: Time,
}

#[derive(Debug, Serialize)]
pub struct Time {
    pub seconds: f64,
    /// What most of the time goes to: `compute` or `bandwidth`.
    pub limit: &'static str,
    pub flops: u64,
    pub bytes: u64,
}

#[derive(Default)]
struct Tally {
    flops: f64,
    bytes: f64,
    computing: f64,
    reading: f64,
}

impl Question<'_> {
    pub fn times(&self) -> Option<Times> {
        self.options.flops.or(self.options.bandwidth)?;
        let tokens = |each: u64| (self.length("batch").unwrap_or(1) as f64 * each as f64, "tokens");
        let sequence = self.length(SEQUENCE).filter(|_| self.generates());
        let (step, run_title, done) = match &self.gradients {
            Some(gradients) => (Step::Training(gradients), "One step of training", (1.0, "steps")),
            None if self.generates() => (Step::Forward, "Reading the prompt", tokens(sequence.unwrap_or(0))),
            None => (Step::Forward, "One run", (1.0, "runs")),
        };
        let work_on = |length, step| self.work(&self.shapes_with(&[(SEQUENCE, Some(length))]), step);
        let run = match sequence.zip(self.chunk()).filter(|(sequence, chunk)| chunk < sequence) {
            Some((sequence, chunk)) => {
                let (count, rest) = (sequence / chunk, sequence % chunk);
                let last = Step::Chunks { before: sequence - rest, count: 1 };
                let last = if rest > 0 { work_on(rest, last) } else { Some(Vec::new()) };
                work_on(chunk, Step::Chunks { before: 0, count }).zip(last).map(|(whole, last)| [whole, last].concat())
            }
            None => self.work(self.model.shapes(), step),
        };
        let token = sequence.and_then(|context| work_on(1, Step::Token { context }));
        let (run, token) = (run.map(|work| self.bound(work, done)), token.map(|work| self.bound(work, tokens(1))));
        Some(Times { run, token, run_title })
    }

    fn work(&self, shapes: &Shapes, step: Step) -> Option<Vec<(NodeId, Work)>> {
        let kept = self.cache.as_ref().map_or(&[][..], |cache| &cache.outputs);
        Work::of(self.run(shapes), &self.parameters, kept, step).filter(|_| self.has_graph() && self.knows_weights)
    }

    fn bound(&self, all: Vec<(NodeId, Work)>, done: (f64, &'static str)) -> Bound {
        const SAMPLE: u64 = 1 << 20;
        let per_element = self.cache_storage().map_or(0.0, |it| it.bytes_for(SAMPLE) as f64 / SAMPLE as f64);
        let (mut whole, mut modules, mut places) = (Tally::default(), Vec::new(), FxHashMap::default());
        for (node, work) in all {
            let (flops, bytes) = (FLOPS_PER_MAC * work.macs, work.bytes + work.cache_elements * per_element);
            let seconds = |amount: f64, rate: Option<f64>| rate.map_or(0.0, |rate| amount / rate);
            let (computing, reading) = (seconds(flops, self.options.flops), seconds(bytes, self.options.bandwidth));
            let place = *places.entry(module_of(self.model, node)).or_insert_with_key(|path| {
                modules.push((path.clone(), Tally::default()));
                modules.len() - 1
            });
            for tally in [&mut whole, &mut modules[place].1] {
                (tally.flops, tally.bytes) = (tally.flops + flops, tally.bytes + bytes);
                *if computing >= reading { &mut tally.computing } else { &mut tally.reading } += computing.max(reading);
            }
        }
        let modules = modules.into_iter().map(|(path, tally)| ModuleTime { path, time: tally.time() });
        let mut modules: Vec<_> = modules.filter(|module| module.time.seconds > 0.0).collect();
        modules.sort_by(|a, b| b.time.seconds.total_cmp(&a.time.seconds));
        Bound { whole: whole.time(), modules, done }
    }
}

impl Tally {
    fn time(&self) -> Time {
        let limit = if self.computing >= self.reading { "compute" } else { "bandwidth" };
        let (flops, bytes) = (self.flops.round() as u64, self.bytes.round() as u64);
        Time { seconds: self.computing + self.reading, limit, flops, bytes }
    }
}

/// The attention, MLP or the like that holds a node, or else its own module.
fn module_of(model: &Model, node: NodeId) -> String {
    let outline = model.outline();
    let around = outline.ancestors(outline.group_of(node)).map(|group| &outline[group]);
    let around: Vec<_> = around.filter(|group| group.kind == GroupKind::Module && group.parent.is_some()).collect();
    let part = around.iter().rfind(|group| group.part.as_ref().is_some_and(|part| part.is_compound()));
    let path = part.or(around.first()).map_or_else(|| node_name(&model.ir, node), |group| &group.path);
    let is_number = |piece: &str| !piece.is_empty() && piece.bytes().all(|byte| byte.is_ascii_digit());
    let masked = path.split_inclusive(['.', '/', '_']).map(|piece| match piece.trim_end_matches(['.', '/', '_']) {
        word if is_number(word) => format!("*{}", &piece[word.len()..]),
        _ => piece.to_owned(),
    });
    masked.collect()
}
