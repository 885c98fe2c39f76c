//! What `torch.save` writes: weights, and no graph.

mod legacy;
pub(crate) mod shards;
mod walk;

use opscope_ir::{Diagnostic, Model, Subject};

use crate::{
    Claim, Input, Loaded, ReadError, ReadOptions,
    pickle::{Pickle, Tensors, TorchArchive},
};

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
    weights(input).map(without_graph)
}

/// Adds the warning that every file of mere weights gets.
pub fn without_graph(mut loaded: Loaded) -> Loaded {
    let message = "this file holds weights and no graph; to see the operators, load it into its model and save \
                   that with torch.export.save(torch.export.export(model, example_inputs), \"model.pt2\")";
    loaded.diagnostics.insert(0, Diagnostic::warning(Subject::Model, message));
    loaded
}

fn weights(input: &Input) -> Result<Loaded, ReadError> {
    match TorchArchive::with_member(input, "data.pkl") {
        Some(archive) => {
            let saved = archive.member("data.pkl")?;
            collect(&Pickle::parse(saved.bytes())?, Tensors::new(archive.storages("data")))
        }
        None => {
            let (saved, storages) = legacy::split(input)?;
            collect(&saved, Tensors::new(storages))
        }
    }
}

fn collect<'p>(saved: &'p Pickle, mut tensors: Tensors<'p>) -> Result<Loaded, ReadError> {
    let mut model = Model::new("checkpoint");
    walk::add_weights(saved, &mut tensors, &mut model)?;
    let settings = saved.root().entries().filter_map(|(key, value)| {
        let is_short = [key, value].iter().all(|object| object.as_str().is_none_or(|text| text.len() <= SETTING_BYTES));
        is_short.then(|| key.scalar_text().zip(value.scalar_text()))?
    });
    model.metadata.properties.extend(settings);
    Ok(Loaded { model, diagnostics: tensors.damage().into_iter().collect() })
}
