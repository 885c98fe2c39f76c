//! Finding the tensors in whatever a training script saved, and naming each by its path.

use std::ops::Range;

use opscope_ir::{GraphId, Model, Scope, ScopeId, WeightRole, limits};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fx;
use crate::{
    ReadError,
    pickle::{Object, ObjectId, Pickle, Tensors},
};

/// The pickled modules, by dotted path.
pub(super) type Modules<'p> = FxHashMap<String, Module<'p>>;

pub(super) struct Module<'p> {
    pub class: &'p str,
    /// Its attributes, unless it saves itself in a way of its own.
    pub state: Option<Object<'p>>,
    pub scope: Option<ScopeId>,
    /// Where its weights and those of its submodules are among the model's.
    pub weights: Range<usize>,
}

/// Adds a weight for each tensor, named by its path after `name`, and a scope for each pickled module.
pub(super) fn add_weights<'p>(
    pickle: &'p Pickle,
    name: &str,
    tensors: &mut Tensors<'p>,
    model: &mut Model,
) -> Result<Modules<'p>, ReadError> {
    let allowance = limits::unfolding_steps(pickle.size());
    let (modules, open, seen) = Default::default();
    let mut walk = Walk { tensors, model, modules, path: name.to_owned(), open, seen, allowance };
    walk.visit(pickle.root(), Within::default())?;
    Ok(walk.modules)
}

struct Walk<'w, 'p> {
    tensors: &'w mut Tensors<'p>,
    model: &'w mut Model,
    modules: Modules<'p>,
    path: String,
    /// The objects on the way to the present one.
    open: Vec<ObjectId>,
    /// Instances of classes. They refer to each other freely, so each is entered only once.
    seen: FxHashSet<ObjectId>,
    allowance: usize,
}

/// The nearest module around an object, and the length of its path.
#[derive(Clone, Copy, Default)]
struct Within {
    scope: Option<ScopeId>,
    path_length: usize,
}

impl<'p> Walk<'_, 'p> {
    fn visit(&mut self, object: Object<'p>, within: Within) -> Result<(), ReadError> {
        if self.add_tensor(object, object.parameter_role().filter(|_| object.is_parameter()))? {
            return Ok(());
        }
        let is_container = object.entries().len() + object.items().len() > 0;
        if is_container || object.callee().is_some() && self.seen.insert(object.id()) {
            self.enter(object, within)?;
        }
        Ok(())
    }

    fn enter(&mut self, object: Object<'p>, within: Within) -> Result<(), ReadError> {
        if self.open.contains(&object.id()) {
            return Ok(());
        }
        if self.open.len() == limits::NESTING {
            return Err(ReadError::too_deep("the checkpoint's objects"));
        }
        self.open.push(object.id());
        match fx::attributes(object).or(object.state()) {
            _ if let Some(items) = object.array_items() => self.visit(items, within)?,
            Some(state) if object.entries().len() == 0 && self.is_module(state)? => {
                self.module(object, state, within)?
            }
            _ => self.contents(object, within)?,
        }
        self.open.pop();
        Ok(())
    }

    fn is_module(&mut self, state: Object) -> Result<bool, ReadError> {
        self.spend(state.entries().len())?;
        Ok(state.get("_modules").is_some() && state.get("_parameters").is_some())
    }

    fn contents(&mut self, object: Object<'p>, within: Within) -> Result<(), ReadError> {
        for (index, (key, value)) in object.entries().enumerate() {
            self.under(&key.scalar_text().unwrap_or_else(|| index.to_string()), |walk| walk.visit(value, within))?;
        }
        for (index, item) in object.items().enumerate() {
            self.under(&index.to_string(), |walk| walk.visit(item, within))?;
        }
        match object.arguments() {
            // Python 2 gave an ordered dictionary its contents as a list of pairs.
            Some(arguments) if object.callee() == Some(("collections", "OrderedDict")) => {
                for pair in arguments.item_at(0).into_iter().flat_map(Object::items) {
                    let key = pair.item_at(0).and_then(Object::scalar_text).unwrap_or_default();
                    self.under(&key, |walk| pair.item_at(1).map_or(Ok(()), |value| walk.visit(value, within)))?;
                }
                Ok(())
            }
            Some(arguments) => match object.state() {
                // A dictionary's attributes often repeat its entries.
                Some(_) if object.entries().len() > 0 => Ok(()),
                state => self.visit(state.unwrap_or(arguments), within),
            },
            None => Ok(()),
        }
    }

    /// Names tensors as `state_dict` does, and leaves a module's hooks and settings alone.
    fn module(&mut self, module: Object<'p>, state: Object<'p>, outer: Within) -> Result<(), ReadError> {
        let class = class_of(module).to_owned();
        self.spend(class.len() + self.path.len())?;
        let mut within = Within { scope: None, path_length: self.path.len() };
        if self.path.is_empty() {
            self.model.metadata.class = class;
        } else {
            let name = self.path[outer.path_length..].trim_start_matches('.').to_owned();
            within.scope = Some(self.model.scopes.push(Scope { parent: outer.scope, name, class }));
        }
        let members = |key| state.get(key).into_iter().flat_map(Object::entries);
        let parameters = members("_parameters").map(|(key, value)| (key, value, value.parameter_role()));
        let buffers = members("_buffers").map(|(key, value)| (key, value, Some(WeightRole::Buffer)));
        let others = state.entries().map(|(key, value)| (key, value, Some(WeightRole::Unregistered)));
        for (key, value, role) in parameters.chain(buffers).chain(others) {
            self.under(key.as_str().unwrap_or_default(), |walk| match value.callee() {
                Some((_, "ScriptObject")) => walk.visit(value, within),
                _ => walk.add_tensor(value, role).map(drop),
            })?;
        }
        members("_modules").try_for_each(|(key, child)| {
            self.under(key.as_str().unwrap_or_default(), |walk| walk.submodule(child, within))
        })
    }

    fn submodule(&mut self, module: Object<'p>, within: Within) -> Result<(), ReadError> {
        let (first_weight, scope) = (self.model.main().weights.len(), self.model.scopes.next_key());
        self.spend(self.path.len())?;
        self.enter(module, within)?;
        let scope = Some(scope).filter(|&scope| self.model.scopes.is_valid(scope)).or(within.scope);
        let weights = first_weight..self.model.main().weights.len();
        self.modules
            .insert(self.path.clone(), Module { class: class_of(module), state: module.state(), scope, weights });
        Ok(())
    }

    fn under(&mut self, key: &str, action: impl FnOnce(&mut Self) -> Result<(), ReadError>) -> Result<(), ReadError> {
        self.spend(1 + key.len())?;
        let length = self.path.len();
        self.path.extend([if length == 0 { "" } else { "." }, key]);
        action(self)?;
        self.path.truncate(length);
        Ok(())
    }

    fn add_tensor(&mut self, object: Object<'p>, role: Option<WeightRole>) -> Result<bool, ReadError> {
        let Some(tensor) = self.tensors.read(object) else { return Ok(false) };
        self.spend(self.path.len() + tensor.dims.len())?;
        let name = if self.path.is_empty() { "tensor" } else { &self.path };
        let weight = self.model.add_weight(GraphId::MAIN, name, tensor);
        self.model.weight_roles[weight] = role;
        if let Some(quantization) = self.tensors.quantization(object) {
            self.model.set_quantization(weight, quantization);
        }
        Ok(true)
    }

    fn spend(&mut self, work: usize) -> Result<(), ReadError> {
        let spent = || ReadError::unfolds_too_far("the checkpoint's shared objects");
        self.allowance = self.allowance.checked_sub(work).ok_or_else(spent)?;
        Ok(())
    }
}

fn class_of(module: Object<'_>) -> &str {
    if fx::attributes(module).is_some() { "GraphModule" } else { module.callee().unwrap_or_default().1 }
}
