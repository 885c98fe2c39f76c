//! Guessing weights from how arguments are used, where nothing names them.

use opscope_ir::{GraphId, Kind, Model, Node, SecondaryMap, ValueId};

/// An argument after rearranging, casting or cutting.
#[derive(Clone, Copy)]
struct Form {
    argument: ValueId,
    /// The fewest axes that it has had.
    rank: usize,
}

type Forms = SecondaryMap<ValueId, Option<Form>>;

/// A network feeds no more of its inputs straight into products, unless it has this many kernels for each.
const MULTIPLIED_INPUTS: usize = 4;

/// The arguments that are used as kernels, tables, scales and biases, and never as data. Empty if that would be all.
/// `None` if too many are data for the rest to be believed, as the saved activations of a backward pass are.
pub fn weights(model: &Model) -> Option<Vec<ValueId>> {
    let rank = |value: ValueId| model[value].ty.shape().map_or(0, <[_]>::len);
    let mut forms = Forms::new();
    model.main().inputs.iter().for_each(|&argument| forms[argument] = Some(Form { argument, rank: rank(argument) }));
    let mut users = Vec::new();
    // A body's nodes may come before those of the graph around it.
    for &node in model.graphs_within(GraphId::MAIN).iter().flat_map(|&graph| &model[graph].nodes) {
        let (kind, reverses, node) = (model.op(node).kind, model.op(node).name == "reverse", &model[node]);
        let keeps_form =
            reverses || kind.only_rearranges() || matches!(kind, Kind::Broadcast | Kind::Slice | Kind::Identity);
        match (node.input(0).and_then(|input| forms[input]), node.output(0)) {
            (Some(form), Some(output)) if keeps_form => {
                forms[output] = Some(Form { rank: form.rank.min(rank(output)), ..form })
            }
            _ if kind != Kind::Measure => users.push((kind, node)),
            _ => {}
        }
    }
    let usual_side = usual_side(&forms, users.iter().filter(|(kind, _)| *kind == Kind::MatMul).map(|&(_, node)| node));
    let (mut is_weight, mut is_multiplied) =
        (SecondaryMap::<ValueId, Option<bool>>::new(), SecondaryMap::<ValueId, bool>::new());
    for (kind, node) in users {
        for (slot, value) in node.present_inputs().enumerate() {
            let Some(form) = forms[value] else { continue };
            let is_float = model[form.argument].ty.dtype().is_some_and(|dtype| dtype.is_float());
            let is_batched = || {
                node.attribute("lhs_batching_dimensions").and_then(|it| it.as_ints()).is_some_and(|it| !it.is_empty())
            };
            let fits = match kind {
                Kind::Convolution => slot == 1,
                Kind::MatMul => slot == usual_side && form.rank > 1 && !is_batched(),
                Kind::Gather => slot == 0 && form.rank == 2 && is_float,
                Kind::Normalization(_) => slot > 0,
                Kind::Binary(_) | Kind::Unary(_) => {
                    is_float && (form.rank == 1 || (1..rank(value)).contains(&form.rank))
                }
                _ => false,
            };
            // A training step also updates its weights, and returns them in a tuple.
            if !fits && matches!(kind, Kind::Binary(_) | Kind::Unary(_) | Kind::Other | Kind::Unknown) {
                continue;
            }
            is_multiplied[form.argument] |= kind.multiplies();
            is_weight[form.argument] = Some(fits && is_weight[form.argument] != Some(false));
        }
    }
    let arguments = &model.main().inputs;
    let found: Vec<_> = arguments.iter().copied().filter(|&argument| is_weight[argument] == Some(true)).collect();
    let kernels = found.iter().filter(|&&argument| is_multiplied[argument]).count();
    let data = arguments.iter().filter(|&&argument| is_multiplied[argument]).count() - kernels;
    // A lone product of two arguments is no network.
    if kernels == 0 || found.len() < 2 || found.len() == arguments.len() {
        return Some(Vec::new());
    }
    (data <= MULTIPLIED_INPUTS.max(kernels / MULTIPLIED_INPUTS)).then_some(found)
}

/// The operand at which most products that read just one argument have it.
fn usual_side<'m>(forms: &Forms, products: impl Iterator<Item = &'m Node>) -> usize {
    let is_form = |node: &Node, slot| i64::from(node.input(slot).is_some_and(|value| forms[value].is_some()));
    usize::from(products.map(|node| is_form(node, 1) - is_form(node, 0)).sum::<i64>() >= 0)
}
