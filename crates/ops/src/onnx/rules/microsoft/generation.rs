//! Operators that generate text by running a decoder, as many times as the data decides.

use opscope_ir::{DType, Kind, NodeId};

use crate::{
    Definition,
    shapes::{
        Element::{Is, Unknown},
        Engine, Inferred, Outcome, Reach, Site,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let is_search = matches!(name, "BeamSearch" | "GreedySearch" | "Sampling" | "WhisperBeamSearch");
    is_search.then(|| Definition::control(Kind::Loop, search))
}

fn search(engine: &mut Engine, node: NodeId) -> Inferred<Outcome> {
    for (_, body) in engine.model[node].bodies() {
        engine.within(Reach::Maybe, |engine| engine.visit_graph(body, []));
    }
    let definition = Definition::other(sequences).giving(&[Is(DType::Int32), Unknown]).costly();
    Ok(engine.apply(node, &definition).outcome)
}

fn sequences(site: &mut Site) -> Inferred {
    let (batch, longest) = (site.shape(0)?.first().cloned().unwrap_or_default(), site.integer(1)?);
    if !site.name().ends_with("BeamSearch") {
        return site.set_shape(0, &[batch, longest]);
    }
    let returned = site.integer(4)?;
    let returned = site.shared(returned);
    site.set_shape(1, &[batch.clone(), returned.clone()])?;
    site.set_shape(0, &[batch, returned, longest])
}
