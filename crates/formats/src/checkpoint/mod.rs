//! What `torch.save` and `pickle.dump` write: weights, and a graph only for a `torch.fx.GraphModule`.

mod fx;
mod legacy;
pub(crate) mod plain;
pub(crate) mod quantized;
pub(crate) mod shards;
mod walk;

use opscope_ir::{Diagnostic, Model, Source, Subject, limits};

use crate::{
    Claim, Input, Loaded, ReadError, ReadOptions,
    described::config,
    pickle::{Pickle, Tensors, TorchArchive},
};

const FORMAT: &str = "checkpoint";

/// Longer strings beside the weights are no settings, and are left out of the metadata.
const SETTING_BYTES: usize = 200;

pub fn recognises(input: &Input) -> bool {
    legacy::is_legacy(input.head()) || TorchArchive::with_member(input, "data.pkl").is_some()
}

/// An unzipped checkpoint or TorchScript archive. A pickle alone may be anything.
pub fn claims(members: &[String]) -> Option<Claim> {
    let has = |name: &str| members.iter().any(|member| member == name);
    (has("data.pkl") && (has("version") || has(".data/"))).then_some(Claim::Folder)
}

pub fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let loaded = weights(input)?;
    // Any other checkpoint in a Hugging Face folder is an optimizer's state or the like.
    let is_model = input.name().rsplit('/').next().is_some_and(|name| name.starts_with("pytorch_model"));
    Ok(if is_model && loaded.model.nodes.is_empty() {
        config::beside(input, loaded)
    } else {
        warn_unless_graph(loaded)
    })
}

fn warn_unless_graph(loaded: Loaded) -> Loaded {
    if loaded.model.nodes.is_empty() { without_graph(loaded) } else { loaded }
}

/// Finishes a file of mere weights: only their names tell which are quantized, and it gets a warning.
pub fn without_graph(mut loaded: Loaded) -> Loaded {
    quantized::annotate(&mut loaded.model);
    let message = "this file holds weights and no graph; to see the operators, load it into its model and save \
                   that with torch.export.save(torch.export.export(model, example_inputs), \"model.pt2\")";
    loaded.diagnostics.insert(0, Diagnostic::warning(Subject::Model, message));
    loaded
}

fn weights(input: &Input) -> Result<Loaded, ReadError> {
    match TorchArchive::with_member(input, "data.pkl") {
        Some(archive) => {
            let saved = archive.member("data.pkl")?;
            collect(
                FORMAT,
                &Pickle::parse(saved.bytes())?,
                Tensors::new(archive.storages("data")).with_arrays_in(&saved),
            )
        }
        None => {
            let (saved, storages) = legacy::split(input)?;
            collect(FORMAT, &saved, Tensors::new(storages).with_arrays_in(input))
        }
    }
}

/// Adds the arrays of a pickle that lies in a file of another format.
pub(crate) fn add_pickled(model: &mut Model, name: &str, input: &Input) -> Result<(), ReadError> {
    let pickle = Pickle::parse(input.bytes())?;
    let mut tensors = Tensors::new(|_| Source::Missing("its storage is not in the file".into())).with_arrays_in(input);
    walk::add_weights(&pickle, name, &mut tensors, model)?;
    tensors.damage().map_or(Ok(()), |damage| Err(ReadError::new(damage.message)))
}

fn collect<'p>(format: &str, saved: &'p Pickle, mut tensors: Tensors<'p>) -> Result<Loaded, ReadError> {
    let mut model = Model::new(format);
    let modules = walk::add_weights(saved, "", &mut tensors, &mut model)?;
    let mut diagnostics: Vec<_> = tensors.damage().into_iter().collect();
    if let Some(code) = fx::attributes(saved.root()).and_then(|state| state.get("_code")?.as_str()) {
        let mut with_graph = model.clone();
        match fx::add_graph(&mut with_graph, code, &modules, limits::unfolding_steps(saved.size())) {
            Ok(()) => model = with_graph,
            Err(reason) => {
                let message = format!("the GraphModule's code cannot be followed, because {reason}");
                diagnostics.push(Diagnostic::warning(Subject::Model, message));
            }
        }
    }
    let settings = saved.root().entries().filter_map(|(key, value)| {
        let is_short = [key, value].iter().all(|object| object.as_str().is_none_or(|text| text.len() <= SETTING_BYTES));
        is_short.then(|| key.scalar_text().zip(value.scalar_text()))?
    });
    model.metadata.properties.extend(settings);
    Ok(Loaded { model, diagnostics })
}
