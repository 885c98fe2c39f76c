//! New names for values, nodes and dimensions. All change at once, so two may swap.

use opscope_ir::{Dim, Editor, GraphId};
use rustc_hash::FxHashMap;

use super::{Refusal, Result, values};
use crate::shapes::map_dims;

pub fn rename(editor: &mut Editor, renamed: &[(String, String)]) -> Result<()> {
    let new_names: FxHashMap<_, _> = renamed.iter().map(|(old, new)| (old.as_str(), new.as_str())).collect();
    let values = values(editor);
    let graphs = editor.graphs_within(GraphId::MAIN);
    let nodes: Vec<_> = graphs.into_iter().flat_map(|graph| editor[graph].nodes.clone()).collect();
    stay_apart("value", values.iter().map(|&value| editor[value].name.as_str()), &new_names)?;
    stay_apart("node", nodes.iter().map(|&node| editor[node].name.as_str()), &new_names)?;
    for value in values {
        new_names.get(editor[value].name.as_str()).inspect(|&&name| editor.rename_value(value, name));
        let mut respell = |dim: &Dim| dim.name().map_or(dim.clone(), |text| Dim::named(&respelled(text, &new_names)));
        editor.declare(value, map_dims(&editor[value].ty, &mut respell));
    }
    for node in nodes {
        new_names.get(editor[node].name.as_str()).inspect(|&&name| editor.rename(node, name));
    }
    Ok(())
}

fn stay_apart<'a>(
    what: &str,
    names: impl Iterator<Item = &'a str>,
    new_names: &FxHashMap<&str, &'a str>,
) -> Result<()> {
    let mut owners = FxHashMap::default();
    for old in names {
        let new = new_names.get(old).copied().unwrap_or(old);
        let other = *owners.entry(new).or_insert(old);
        if other != old {
            let message = format!("the {what}s '{other}' and '{old}' would both be called '{new}'");
            return Err(Refusal(message, Some("choose another name, or rename both")));
        }
    }
    Ok(())
}

/// A dimension's name, or a formula such as `past + sequence`.
fn respelled(text: &str, new_names: &FxHashMap<&str, &str>) -> String {
    if let Some(&name) = new_names.get(text) {
        return name.to_owned();
    }
    let Some(formula) = Dim::parse(text) else { return text.to_owned() };
    match formula.mentions(&mut |name| new_names.contains_key(name)) {
        true => formula.substitute(&|name| new_names.get(name).map(|new| Dim::named(new))).to_string(),
        false => text.to_owned(),
    }
}
