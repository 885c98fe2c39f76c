//! Reading the table of values, and finding a value by name.

use std::sync::Arc;

use opscope_ir::{Dim, GraphId, Model, Origin, Tensor, TensorType, Type, Value, ValueId};
use rustc_hash::FxHashMap;

use super::{document, graphs::GraphIds, notes, quantization, tensors, types};

type Names = FxHashMap<String, ValueId>;

#[derive(Default)]
pub struct Values {
    /// Each graph's names, until it is read.
    declared: FxHashMap<GraphId, Names>,
    /// The graphs being read, outermost first.
    open: Vec<(GraphId, Names)>,
    /// The declared values outside the main graph, which a broken model may use from anywhere.
    inner: Names,
}

impl Values {
    pub fn declare(model: &mut Model, stored: Vec<document::Value>, graphs: &GraphIds) -> Result<Self, String> {
        let mut values = Self::default();
        for (index, value) in stored.into_iter().enumerate() {
            let id = value.id.as_ref().unwrap_or(&value.name).to_string();
            values.add(model, &id, value, graphs).map_err(|problem| format!("values[{index}] ({id:?}): {problem}"))?;
        }
        Ok(values)
    }

    fn add(&mut self, model: &mut Model, id: &str, stored: document::Value, graphs: &GraphIds) -> Result<(), String> {
        let graph = graphs.get(stored.graph)?;
        let plain = types::decode_tensor(stored.dtype.as_deref(), stored.shape.as_deref())?;
        let mut ty = match &stored.ty {
            Some(ty) => types::decode(ty)?,
            None if plain == TensorType::default() => Type::Unknown,
            None => Type::Tensor(plain),
        };
        let value = match stored.weight {
            Some(weight) => {
                let tensor = self.weight(model, *weight, &ty)?;
                if ty == Type::Unknown {
                    ty = tensor.ty();
                }
                model.add_weight(graph, "", tensor)
            }
            None => model.add_value(graph, ""),
        };
        let origin = model[value].origin.clone();
        model[value] = Value { name: stored.name.into(), graph, origin, ty, notes: notes::decode(stored.notes) };
        if let Some(role) = stored.role {
            model.weight_roles[value] = Some(crate::role_named(&role)?);
        }
        if let Some(stored) = stored.quantization {
            model.set_quantization(value, quantization::decode(*stored)?);
        }
        if graph != GraphId::MAIN {
            self.inner.entry(id.to_owned()).or_insert(value);
        }
        match self.declared.entry(graph).or_default().insert(id.to_owned(), value) {
            Some(_) => Err("it is listed twice; give one of them an \"id\"".into()),
            None => Ok(()),
        }
    }

    fn weight(&self, model: &Model, mut stored: document::Tensor, ty: &Type) -> Result<Arc<Tensor>, String> {
        if let Some(id) = &stored.tied {
            let first = self.declared_anywhere(id).and_then(|value| model[value].weight());
            return first.cloned().ok_or_else(|| format!("no earlier weight is called {id:?}"));
        }
        let length = |dim: &Dim| u64::try_from(dim.fixed()?).ok();
        stored.dtype.get_or_insert_with(|| ty.dtype().map_or("float32", |dtype| dtype.name()).to_owned());
        stored.shape = stored.shape.or_else(|| ty.shape()?.iter().map(length).collect());
        let tensor = tensors::decode(&stored)?;
        Ok(Arc::new(if matches!(ty, Type::Sparse(_)) { tensors::as_sparse(tensor) } else { tensor }))
    }

    fn declared_anywhere(&self, id: &str) -> Option<ValueId> {
        self.declared.get(&GraphId::MAIN).and_then(|names| names.get(id)).or_else(|| self.inner.get(id)).copied()
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Opens a graph. What it defines is known from the start, since nodes may come in any order.
    pub fn enter<'a>(
        &mut self,
        model: &mut Model,
        graph: GraphId,
        defined: impl Iterator<Item = &'a document::Text<'a>>,
    ) {
        let mut names = self.declared.remove(&graph).unwrap_or_default();
        for name in defined.filter(|name| !name.is_empty()) {
            if !names.contains_key(&**name) {
                names.insert(name.to_string(), model.add_value(graph, &**name));
            }
        }
        self.open.push((graph, names));
    }

    pub fn leave(&mut self) {
        self.open.pop();
    }

    /// The value that a name stands for here. An unknown name gets a value that nothing defines.
    pub fn find(&mut self, model: &mut Model, name: &str) -> ValueId {
        let visible = self.open.iter().rev().find_map(|(_, names)| names.get(name));
        visible.or_else(|| self.inner.get(name)).copied().unwrap_or_else(|| self.redefine(model, name))
    }

    pub fn redefine(&mut self, model: &mut Model, name: &str) -> ValueId {
        let (graph, names) = self.open.last_mut().expect("names are read inside a graph");
        let value = model.add_value(*graph, name);
        names.insert(name.to_owned(), value);
        value
    }

    /// Makes a value an input of its graph, unless it is a weight.
    pub fn input(&mut self, model: &mut Model, name: &str) {
        let value = self.find(model, name);
        if model[value].weight().is_none() {
            model[value].origin = Origin::Input;
            let graph = model[value].graph;
            model[graph].inputs.push(value);
        }
    }
}
