//! The stored parameters, buffers and constants. No tensor data is read.

use std::sync::Arc;

use opscope_ir::{Diagnostic, Subject, Tensor, WeightRole};
use rustc_hash::FxHashMap;

use super::{
    argument::{self, Argument},
    program::{Payload, Payloads},
};
use crate::{
    ReadError,
    pickle::{ON_META, Object, Pickle, Tensors, TorchArchive, View},
};

#[derive(Default)]
pub struct Weights {
    /// By dotted name. Tied ones share an `Arc`.
    pub tensors: FxHashMap<String, Arc<Tensor>>,
    /// For each tensor, should it be a parameter.
    pub parameter_roles: FxHashMap<String, WeightRole>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Weights {
    /// Reads whichever of the layouts that torch has used is present. The graph is worth seeing without its weights.
    pub fn read(archive: &TorchArchive, model: &str) -> Self {
        let mut weights = Self::default();
        for (kind, legacy) in [("weights", "state_dict"), ("constants", "constants")] {
            let folder = format!("data/{kind}");
            let index = format!("{folder}/{model}_{kind}_config.json");
            let pickles = [
                format!("{folder}/{model}.pt"),
                format!("serialized_{legacy}.pt"),
                format!("serialized_{legacy}.json"),
            ];
            let outcome = match pickles.iter().find(|member| archive.contains(member)) {
                Some(member) => weights.add_pickled(archive, member, None),
                None if archive.contains(&index) => weights.add_indexed(archive, &index, &folder),
                None => Ok(()),
            };
            if let Err(error) = outcome {
                weights
                    .diagnostics
                    .push(Diagnostic::warning(Subject::Model, format!("the {kind} cannot be read: {error}")));
            }
        }
        weights
    }

    /// From torch 2.9 on, each storage is a member of its own.
    fn add_indexed(&mut self, archive: &TorchArchive, index: &str, folder: &str) -> Result<(), ReadError> {
        let payloads: Payloads = super::parse_json(archive.member(index)?.bytes())?;
        let (mut tensors, mut empty) = (Tensors::new(archive.storages(folder)), FxHashMap::default());
        for (name, payload) in &payloads.config {
            let requires_grad = payload.tensor_meta.as_ref().and_then(|layout| layout.requires_grad);
            self.parameter_roles.extend(requires_grad.map(|it| (name.clone(), WeightRole::of_parameter(it))));
            let is_empty = || archive.member(&format!("{folder}/{}", payload.path_name)).is_ok_and(|it| it.size() == 0);
            match view(payload) {
                Some(_) if payload.use_pickle => {
                    self.add_pickled(archive, &format!("{folder}/{}", payload.path_name), Some(name))?;
                }
                // All tensors without storage share one empty member, and are not tied by that.
                Some(view) if !view.dims.contains(&0) && *empty.entry(view.key).or_insert_with(is_empty) => {
                    self.tensors.insert(name.clone(), Arc::new(Tensor::without_data(view.dtype, view.dims, ON_META)));
                }
                Some(view) => drop(self.tensors.insert(name.clone(), tensors.view(view))),
                None => {}
            }
        }
        self.diagnostics.extend(tensors.damage());
        Ok(())
    }

    /// A member that `torch.save` wrote: one tensor if it is given a `name`, else a dictionary of them.
    fn add_pickled(&mut self, archive: &TorchArchive, member: &str, name: Option<&str>) -> Result<(), ReadError> {
        let saved = archive.member(member)?;
        let Some(inner) = TorchArchive::with_member(&saved, "data.pkl") else { return Ok(()) };
        let data = inner.member("data.pkl")?;
        let pickle = Pickle::parse(data.bytes())?;
        let mut tensors = Tensors::new(inner.storages("data"));
        let entries = pickle.root().entries().filter_map(|(key, value)| Some((Object::as_str(key)?, value)));
        for (name, object) in name.map(|name| (name, pickle.root())).into_iter().chain(entries) {
            self.parameter_roles.extend(object.parameter_role().map(|role| (name.to_owned(), role)));
            self.tensors.extend(tensors.read(object).map(|tensor| (name.to_owned(), tensor)));
        }
        self.diagnostics.extend(tensors.damage());
        Ok(())
    }
}

fn view(payload: &Payload) -> Option<View<'_>> {
    let layout = payload.tensor_meta.as_ref()?;
    let counts = |sizes: &[Argument]| sizes.iter().map(Argument::as_count).collect::<Option<Vec<_>>>();
    Some(View {
        key: &payload.path_name,
        dtype: argument::dtype(layout.dtype)?,
        offset: layout.storage_offset.as_count()?,
        dims: counts(&layout.sizes)?,
        strides: counts(&layout.strides).filter(|strides| strides.len() == layout.sizes.len())?,
    })
}
