//! The kernels in a profile: which ran, in what order, within which other, and for how long.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

const KERNEL: &str = "_kernel_time";

/// A node of the graph that onnxruntime ran, which need not be one of the model's.
pub struct Kernel<'a> {
    pub name: &'a str,
    /// Empty if the profile does not say.
    pub op: &'a str,
    /// Its number in its graph.
    pub index: Option<usize>,
    /// The elements of its first input and first output, when it first ran.
    pub sizes: [Option<u64>; 2],
}

/// One execution of a kernel.
pub struct Event {
    /// Its position in [`Profile::kernels`].
    pub kernel: usize,
    /// In microseconds, divided by the number of runs.
    pub time: f64,
    /// What ran in its bodies.
    pub inner: Vec<usize>,
    start: f64,
}

pub struct Profile<'a> {
    pub kernels: Vec<Kernel<'a>>,
    pub events: Vec<Event>,
    /// The events of the main graph.
    pub outermost: Vec<usize>,
    pub runs: usize,
}

impl Kernel<'_> {
    /// A node without a name is called by its operator and number.
    pub fn is_unnamed(&self) -> bool {
        self.index.is_some_and(|index| self.name == format!("{}_{index}", self.op))
    }
}

impl<'a> Profile<'a> {
    /// The first of several runs is only a warm-up. `owners` are the operators that have bodies.
    pub fn new(records: &'a [Value], owners: &FxHashSet<&str>) -> Self {
        let starts = records.iter().filter(|record| record["name"] == "model_run").filter_map(|run| number(&run["ts"]));
        let mut starts: Vec<_> = starts.collect();
        starts.sort_by(f64::total_cmp);
        let (since, runs) = (starts.get(1).copied().unwrap_or(f64::NEG_INFINITY), starts.len().max(2) - 1);

        let mut profile = Self { kernels: Vec::new(), events: Vec::new(), outermost: Vec::new(), runs };
        let (mut known, mut unclaimed) = (FxHashMap::default(), FxHashMap::<_, Vec<usize>>::default());
        let mut is_inner = Vec::new();
        for record in records.iter().filter(|record| number(&record["ts"]).is_none_or(|start| start >= since)) {
            let Some(kernel) = kernel(record) else { continue };
            let (start, is_owner) = (number(&record["ts"]).unwrap_or(f64::NAN), owners.contains(kernel.op));
            let kernel = *known.entry((kernel.name, kernel.op, kernel.index)).or_insert_with(|| {
                profile.kernels.push(kernel);
                profile.kernels.len() - 1
            });
            // An event is written when it ends, so those within it come just before it.
            let earlier = unclaimed.entry(number(&record["tid"]).map(f64::to_bits)).or_default();
            let within = earlier.iter().rev().take_while(|&&event| is_owner && profile.events[event].start >= start);
            let inner = earlier.split_off(earlier.len() - within.count());
            inner.iter().for_each(|&event| is_inner[event] = true);
            earlier.push(profile.events.len());
            is_inner.push(false);
            let time = number(&record["dur"]).unwrap_or_default() / runs as f64;
            profile.events.push(Event { kernel, time, inner, start });
        }
        profile.outermost = (0..is_inner.len()).filter(|&event| !is_inner[event]).collect();
        profile
    }
}

/// Trace viewers take numbers in quotes too, so some tools write them so.
fn number(field: &Value) -> Option<f64> {
    field.as_f64().or_else(|| field.as_str()?.trim().parse().ok().filter(|number: &f64| number.is_finite()))
}

fn kernel(record: &Value) -> Option<Kernel<'_>> {
    let (name, details) = (record["name"].as_str()?.strip_suffix(KERNEL)?, &record["args"]);
    let size = |key: &str| {
        let shape = details[key][0].as_object()?.values().next()?.as_array()?;
        shape.iter().try_fold(1u64, |count, length| count.checked_mul(length.as_u64()?))
    };
    Some(Kernel {
        name,
        op: details["op_name"].as_str().unwrap_or_default(),
        index: number(&details["node_index"]).map(|index| index as usize),
        sizes: ["input_type_shape", "output_type_shape"].map(size),
    })
}
