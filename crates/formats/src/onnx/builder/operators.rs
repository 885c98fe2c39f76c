//! What a node's domain, name and overload mean under the opsets in force.

use opscope_ir::{Category, FunctionId, OpId, Operator, Opset, Port, Subject};
use opscope_onnx_proto::FunctionProtoLazyView;
use opscope_ops::onnx::{self, LATEST_OPSET};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ModelBuilder, text};

/// Domain, name and overload. An empty one is `None`, as `memcmp` can stall on an empty slice's dangling pointer.
type Key<'a> = [Option<&'a [u8]>; 3];

#[derive(Default)]
pub struct Operators<'a> {
    versions: FxHashMap<String, i64>,
    known: FxHashMap<Key<'a>, OpId>,
    functions: FxHashMap<Key<'a>, Signature>,
    unimported: FxHashSet<String>,
}

struct Signature {
    function: FunctionId,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

impl<'a> Operators<'a> {
    /// Sets the opsets for the nodes that follow. A later entry overrides an earlier one.
    pub fn import<'b>(&mut self, opsets: impl IntoIterator<Item = &'b Opset>) {
        let versions = opsets.into_iter().map(|opset| (opset.domain.clone(), opset.version)).collect();
        if versions != self.versions {
            self.versions = versions;
            self.known = FxHashMap::default();
        }
    }

    /// Returns whether the function's name was free.
    pub fn declare(&mut self, function: FunctionId, proto: &FunctionProtoLazyView<'a>) -> bool {
        let ports = |names: &[&[u8]]| names.iter().map(|&name| Port::new(text(name))).collect();
        let signature = Signature { function, inputs: ports(&proto.input), outputs: ports(&proto.output) };
        self.functions.insert(key(proto.domain, proto.name, proto.overload), signature).is_none()
    }
}

impl<'a> ModelBuilder<'a> {
    pub fn operator(&mut self, domain: Option<&'a [u8]>, name: Option<&'a [u8]>, overload: Option<&'a [u8]>) -> OpId {
        let key = key(domain, name, overload);
        if let Some(&id) = self.operators.known.get(&key) {
            return id;
        }
        let [domain, name, overload] = key.map(text);
        let signature = self.operators.functions.get(&key);
        let opset = self.operators.versions.get(&domain).copied();
        let mut operator = onnx::operator(&domain, &name, opset.unwrap_or(LATEST_OPSET));
        operator.overload = overload;
        if let Some(Signature { function, inputs, outputs }) = signature {
            operator = Operator { category: Category::Custom, ..operator.calling(*function) };
            (operator.inputs, operator.outputs) = (inputs.clone(), outputs.clone());
        }
        if name.is_empty() {
            self.fault(Subject::Model, "a node has no op_type".to_owned());
        }
        if opset.is_none() && self.operators.unimported.insert(domain.clone()) {
            let domain = if domain.is_empty() { "ai.onnx" } else { &domain };
            self.warn(
                Subject::Model,
                format!("the model uses '{name}' but imports no opset for its domain '{domain}'"),
            );
        }
        let id = self.model.intern(operator);
        self.operators.known.insert(key, id);
        id
    }

    /// For a file that imports no opset: takes the one that its age implies, or else the latest.
    pub fn assume_opset(&mut self, implied: Option<i64>) {
        let version = implied.unwrap_or(LATEST_OPSET);
        self.model.metadata.opsets.push(Opset { domain: String::new(), version });
        if implied.is_none() {
            self.warn(Subject::Model, format!("the file names no opset, so opset {version} is assumed"));
        }
    }
}

pub fn opset(written_domain: Option<&[u8]>, version: i64) -> Opset {
    Opset { domain: text(domain(written_domain)), version }
}

/// The default domain has two spellings.
pub fn domain(written: Option<&[u8]>) -> &[u8] {
    written.filter(|&domain| domain != b"ai.onnx").unwrap_or_default()
}

fn key<'a>(written_domain: Option<&'a [u8]>, name: Option<&'a [u8]>, overload: Option<&'a [u8]>) -> Key<'a> {
    [Some(domain(written_domain)), name, overload].map(|part| part.filter(|part| !part.is_empty()))
}
