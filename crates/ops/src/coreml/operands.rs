//! Which parameters of a program's operations are operands.

use std::sync::LazyLock;

use opscope_ir::Port;
use rustc_hash::FxHashMap;

static TABLE: LazyLock<FxHashMap<&str, &str>> =
    LazyLock::new(|| include_str!("operands.tsv").lines().filter_map(|line| line.split_once('\t')).collect());

/// In the order of a node's inputs. `None` for an operation that is not known.
pub fn operands(operation: &str) -> Option<Vec<Port>> {
    let port = |name: &str| Port { variadic: name.ends_with('*'), ..Port::new(name.trim_end_matches('*')) };
    Some(TABLE.get(operation)?.split('\t').map(port).collect())
}
