//! Taking one operator out.

use opscope_ir::{Editor, NodeId, Uses};

use super::{Refusal, Result, operation, title};

/// Joins the readers of a node's first result to its first input. An output keeps its name.
pub fn bypass(editor: &mut Editor, node: NodeId) -> Result<()> {
    let refusal = |why: String| Refusal(format!("cannot bypass {}: {why}", title(editor, node)), None);
    let (input, result) = match (editor[node].input(0), editor[node].output(0)) {
        (Some(input), Some(result)) => (input, result),
        (None, _) => return Err(refusal("it has no first input".into())),
        (_, None) => return Err(refusal("it has no first result".into())),
    };
    let is_output = |value| editor.graphs.values().any(|graph| graph.outputs.contains(&value));
    let uses = Uses::new(editor);
    if let Some(&other) =
        editor[node].outputs[1..].iter().flatten().find(|&&other| is_output(other) || !uses.of(other).is_empty())
    {
        return Err(refusal(format!("its result '{}' is used too", editor[other].name)));
    }
    let is_inner = editor[input].producer().is_some() && editor[input].graph == editor[node].graph && !is_output(input);
    match (is_output(result), is_inner) {
        (false, _) => editor.redirect(result, input),
        (true, true) => editor.replace_result(input, result),
        (true, false) => editor.add_making(result, &editor[node].name.clone(), operation(editor, "Identity", &[input])),
    }
    editor.retain(|other| other != node, |_| true);
    Ok(())
}
