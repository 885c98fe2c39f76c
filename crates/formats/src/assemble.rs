//! Filling in what a hand-made graph leaves unsaid.

use opscope_ir::{Category, DType, GraphId, Model, Operator, Origin, Scope, ScopeId, SecondaryMap, WeightRole, limits};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{ReadError, labels::mentioned};

/// The operator that `Relu` or `aten::relu` stands for: an ONNX operator if the model imports its domain, a PyTorch
/// operator, or else a name with a likely category.
pub fn operator_named(model: &Model, key: &str) -> Operator {
    let (domain, name) = key.rsplit_once("::").unwrap_or(("", key));
    let standard = |domain| if domain == "ai.onnx" { "" } else { domain };
    match model.metadata.opsets.iter().find(|opset| standard(&opset.domain) == standard(domain)) {
        Some(opset) => opscope_ops::onnx::operator(standard(domain), name, opset.version),
        None if domain == opscope_ops::expr::DOMAIN => opscope_ops::expr::operator(name),
        None if matches!(domain, "aten" | "prim") => {
            let (name, overload) = key.split_once('.').unwrap_or((key, ""));
            opscope_ops::torch::operator(name, overload)
        }
        None => {
            opscope_ops::claim(Operator { category: opscope_ops::guess_category(name), ..Operator::new(domain, name) })
        }
    }
}

/// The category with this name, or a message that lists them all.
pub fn category_named(name: &str) -> Result<Category, String> {
    Category::from_name(name.trim()).ok_or_else(|| {
        let names: Vec<_> = Category::ALL.iter().map(|category| category.name()).collect();
        format!("{name:?} is not a category; use one of {}", names.join(", "))
    })
}

/// The role with this name, or a message that lists them all.
pub fn role_named(name: &str) -> Result<WeightRole, String> {
    WeightRole::ALL.into_iter().find(|role| role.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
        format!("{name:?} is not a weight's role; use one of {}", WeightRole::ALL.map(WeightRole::name).join(", "))
    })
}

/// The element type with this name, or a message with examples.
pub fn dtype_named(name: &str) -> Result<DType, String> {
    DType::from_spelling(name).ok_or_else(|| format!("{name:?} is not an element type such as float32, int64 or bool"))
}

/// Turns paths such as `encoder.layers.0` and `encoder/norm` into scopes.
#[derive(Debug, Default)]
pub struct ScopePaths {
    children: FxHashMap<(Option<ScopeId>, String), ScopeId>,
    depths: SecondaryMap<ScopeId, usize>,
}

impl ScopePaths {
    /// `None` for an empty path, which is the top module. An index stays with the name before it.
    pub fn find_or_add(&mut self, model: &mut Model, path: &str) -> Result<Option<ScopeId>, String> {
        let mut names = Vec::<String>::new();
        let mut indexed = true;
        for step in path.split(['.', '/']).map(str::trim).filter(|step| !step.is_empty()) {
            let is_index = step.bytes().all(|byte| byte.is_ascii_digit());
            match names.last_mut() {
                Some(name) if is_index && !indexed => name.extend([".", step]),
                _ => names.push(step.to_owned()),
            }
            indexed = is_index;
        }
        names.into_iter().try_fold(None, |parent, name| {
            let key = (parent, name);
            match self.children.get(&key) {
                Some(&scope) => Ok(Some(scope)),
                None => self.add(model, Scope { parent, name: key.1, class: String::new() }).map(Some),
            }
        })
    }

    pub(crate) fn add(&mut self, model: &mut Model, scope: Scope) -> Result<ScopeId, String> {
        let depth = scope.parent.map_or(1, |parent| self.depths[parent] + 1);
        if depth > limits::NESTING {
            return Err(ReadError::too_deep("scopes").message);
        }
        let key = (scope.parent, scope.name.clone());
        let id = model.scopes.push(scope);
        self.depths[id] = depth;
        self.children.entry(key).or_insert(id);
        Ok(id)
    }
}

pub(crate) fn room_for_node(model: &Model) -> Result<(), String> {
    if model.nodes.len() < limits::OPERATORS { Ok(()) } else { Err(ReadError::too_many_operators().message) }
}

/// Makes an input of each value that a graph reads and nothing defines.
pub(crate) fn imply_inputs(model: &mut Model, graph: GraphId) {
    for value in mentioned(model, graph).collect::<Vec<_>>() {
        if model[value].graph == graph && matches!(model[value].origin, Origin::Undefined) {
            model[value].origin = Origin::Input;
            model[graph].inputs.push(value);
        }
    }
}

/// Makes an output of each result that nothing reads.
pub fn imply_outputs(model: &mut Model, graph: GraphId) {
    let nodes = &model[graph].nodes;
    let read: FxHashSet<_> =
        nodes.iter().flat_map(|&node| model[node].present_inputs().chain(model.captures(node))).collect();
    let unread = nodes.iter().flat_map(|&node| model[node].present_outputs()).filter(|value| !read.contains(value));
    model[graph].outputs = unread.collect();
}
