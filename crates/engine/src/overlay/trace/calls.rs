//! The calls of operators in a trace, with how they nest and how long they take.

use rustc_hash::FxHashMap;
use serde_json::Value;

/// All within such a call belongs to a backward pass.
const BACKWARD: &str = "autograd::engine::";
const ON_DEVICE: [&str; 3] = ["kernel", "gpu_memcpy", "gpu_memset"];

pub struct Call<'a> {
    /// As [`bare`] gives it.
    pub name: &'a str,
    /// In microseconds, with the calls within it.
    pub time: f64,
    /// How many of the calls that follow it are within it.
    pub inner: usize,
}

pub struct Calls<'a> {
    /// Thread by thread in the order in which they start, without backward passes.
    pub calls: Vec<Call<'a>>,
    /// Whether the times are those of kernels on a device, for which the host does not wait.
    pub is_on_device: bool,
}

/// An operator's name without its namespace, and without the mark of working in place.
pub fn bare(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name).trim_end_matches('_')
}

pub fn read(events: &[Value]) -> Calls<'_> {
    let number = |event: &Value, key: &str| event[key].as_f64().unwrap_or_default();
    let id = |event: &Value| event["args"]["External id"].as_u64();
    let mut on_device = FxHashMap::<_, f64>::default();
    for event in events.iter().filter(|event| ON_DEVICE.iter().any(|&category| event["cat"] == category)) {
        *on_device.entry(id(event)).or_default() += number(event, "dur");
    }
    let mut events: Vec<_> = events.iter().filter(|event| event["cat"] == "cpu_op").collect();
    let order = |event: &Value| [number(event, "tid"), number(event, "ts"), -number(event, "dur")];
    events.sort_by(|a, b| order(a).partial_cmp(&order(b)).expect("JSON has no NaN"));
    let (mut calls, mut rest) = (Vec::new(), &events[..]);
    // The sums of the kernels' times before each call.
    let mut sums = vec![0.0];
    while let [event, later @ ..] = rest {
        let end = number(event, "ts") + number(event, "dur");
        let inner = later.partition_point(|other| other["tid"] == event["tid"] && number(other, "ts") < end);
        let name = event["name"].as_str().unwrap_or_default();
        if name.starts_with(BACKWARD) {
            rest = &later[inner..];
            continue;
        }
        sums.push(sums[calls.len()] + id(event).and_then(|id| on_device.get(&Some(id))).unwrap_or(&0.0));
        calls.push(Call { name: bare(name), time: number(event, "dur"), inner });
        rest = later;
    }
    let (count, is_on_device) = (calls.len(), sums[calls.len()] > 0.0);
    for (index, call) in calls.iter_mut().enumerate() {
        call.inner = call.inner.min(count - index - 1);
        if is_on_device {
            call.time = sums[index + 1 + call.inner] - sums[index];
        }
    }
    Calls { calls, is_on_device }
}
