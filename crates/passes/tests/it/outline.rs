use opscope_ir::{AttributeValue, GraphId, Model, ValueId};
use opscope_passes::costs::Attribution;
use opscope_passes::modules::{GroupId, GroupKind, Outline, Repeat, Roles};
use opscope_passes::shapes::{Overrides, infer};

use crate::{outline_properties::checked_outline, sketch::Sketch};

/// The main graph's groups down to `depth`: `layers.0–2×3(up down)`. A repeat shows its first instance's content.
fn tree(model: &Model, depth: usize) -> String {
    fn content(outline: &Outline, group: GroupId, depth: usize) -> String {
        let describe = |id: GroupId| {
            let (mark, shown) = match outline[id].kind {
                GroupKind::Module => (String::new(), id),
                GroupKind::Repeat(kind) => {
                    let sign = if kind == Repeat::Sequential { '×' } else { '‖' };
                    (format!("{sign}{}", outline[id].children.len()), outline.subgroups(id).next().unwrap())
                }
            };
            let inner = if depth > 1 { content(outline, shown, depth - 1) } else { String::new() };
            format!("{}{mark}{}", outline[id].name, if inner.is_empty() { inner } else { format!("({inner})") })
        };
        outline.subgroups(group).map(describe).collect::<Vec<_>>().join(" ")
    }
    let outline = checked_outline(model);
    content(&outline, outline.root(GraphId::MAIN), depth)
}

fn stack(layers: usize, mut layer: impl FnMut(&mut Sketch, usize, ValueId) -> ValueId) -> Model {
    let mut s = Sketch::new();
    let x = s.input("x");
    let y = (0..layers).fold(x, |x, index| layer(&mut s, index, x));
    s.finish(&[y])
}

#[test]
fn equal_layers_fold_and_are_counted() {
    let model = stack(3, |s, i, x| s.residual(&format!("/layers.{i}"), x, 8));
    assert_eq!(tree(&model, 3), "layers.0–2×3(up … down(up down))");
    let outline = checked_outline(&model);
    let repeat = &outline[outline.subgroups(outline.root(GraphId::MAIN)).next().unwrap()];
    assert_eq!(
        (&*repeat.path, &*repeat.class, repeat.operators, repeat.parameters),
        ("layers.0–2", "Residual", 12, 192)
    );
}

#[test]
fn a_layer_that_differs_in_any_way_stands_alone() {
    type Variation = fn(&mut Sketch, &str, ValueId, bool) -> ValueId;
    let variations: [Variation; 5] = [
        |s, scope, x, odd| s.residual(scope, x, if odd { 9 } else { 8 }),
        |s, scope, x, odd| s.op(scope, if odd { "Tanh" } else { "Relu" }, &[x]),
        |s, scope, x, odd| {
            let y = s.op(scope, "Softmax", &[x]);
            s.set(y, "axis", AttributeValue::Int(odd.into()))
        },
        |s, scope, x, odd| {
            let heads = s.integers(&[if odd { 2 } else { 4 }, -1]);
            s.op(scope, "Reshape", &[x, heads])
        },
        |s, scope, x, odd| {
            let y = s.op(scope, "Relu", &[x]);
            s.op(scope, "Sub", &if odd { [x, y] } else { [y, x] })
        },
    ];
    for vary in variations {
        let model = stack(6, |s, i, x| {
            let scope = format!("/h.{i}");
            let y = s.residual(&scope, x, 8);
            vary(s, &scope, y, i == 2)
        });
        assert_eq!(tree(&model, 1), "h.0–1×2 h.2 h.3–5×3");
    }
}

#[test]
fn what_the_exporter_shares_does_not_set_the_first_layer_apart() {
    let mut s = Sketch::new();
    let (mut x, mask) = (s.input("x"), s.input("mask"));
    let (shape, wide) = (s.op("/h.0", "Shape", &[x]), s.op("/h.0", "Unsqueeze", &[mask]));
    for scope in ["/h.0", "/h.1", "/h.2"] {
        x = s.op(scope, "Reshape", &[x, shape]);
        x = s.op(scope, "Mul", &[x, wide]);
        x = s.residual(scope, x, 8);
    }
    assert_eq!(tree(&s.finish(&[x]), 1), "h.0–2×3");
}

#[test]
fn a_period_may_span_several_lists() {
    let model = stack(4, |s, i, x| {
        let y = s.residual(&format!("/attn.{i}"), x, 8);
        s.residual(&format!("/ffn.{i}"), y, 16)
    });
    assert_eq!(tree(&model, 2), "block.0–3×4(attn.0 ffn.0)");
}

#[test]
fn a_module_applied_again_and_again_is_a_repeat_with_one_set_of_weights() {
    let mut weight = None;
    let model = stack(5, |s, i, x| {
        let call = if i == 0 { String::new() } else { format!("_{i}") };
        let weight = *weight.get_or_insert_with(|| s.weight("layer.dense.weight", &[4, 4]));
        let y = s.op(&format!("/layer/dense{call}"), "MatMul", &[x, weight]);
        s.op(&format!("/layer{call}"), "Add", &[x, y])
    });
    assert_eq!(tree(&model, 2), "layer×5(dense)");
    assert!(checked_outline(&model).groups().all(|(_, group)| group.parameters == 16));
}

#[test]
fn a_numbered_name_with_weights_of_its_own_is_no_second_call() {
    let model = stack(2, |s, i, x| s.linear(["/net/fc", "/net/fc_1"][i], x, [4, 4 + i as u64]));
    assert_eq!(tree(&model, 2), "net(fc fc_1)");
}

#[test]
fn a_scope_on_a_cycle_is_split() {
    let model = stack(3, |s, i, x| s.linear(["/a", "/b", "/a"][i], x, [4, 4 + i as u64]));
    assert_eq!(tree(&model, 1), "a b a");
}

#[test]
fn experts_fold_side_by_side() {
    let mut s = Sketch::new();
    let x = s.input("x");
    let results: Vec<_> = (0..4).map(|i| s.residual(&format!("/moe/experts.{i}"), x, 8)).collect();
    let y = s.op("/moe", "Sum", &results);
    assert_eq!(tree(&s.finish(&[y]), 2), "moe(experts.0–3‖4)");
}

#[test]
fn torch_doubles_the_name_of_a_sequence() {
    let model = stack(1, |s, _, x| s.linear("/layer1/layer1.0/fc", x, [4, 4]));
    let paths: Vec<_> = checked_outline(&model).groups().map(|(_, group)| group.path.clone()).collect();
    assert_eq!(paths, ["", "layer1", "layer1.0", "layer1.0.fc"]);
}

#[test]
fn weight_names_give_scopes_to_nameless_operators() {
    let model = stack(3, |s, i, x| {
        let (up, down) =
            (s.weight(&format!("h.{i}.up.weight"), &[4, 8]), s.weight(&format!("h.{i}.down.weight"), &[8, 4]));
        let y = s.op("", "MatMul", &[x, up]);
        let y = s.op("", "Relu", &[y]);
        let y = s.op("", "MatMul", &[y, down]);
        s.op("", "Add", &[x, y])
    });
    assert_eq!(tree(&model, 3), "h.0–2×3(up … down(up down))");
}

#[test]
fn blocks_are_found_without_any_names() {
    assert_eq!(tree(&stack(50, |s, _, x| s.residual("", x, 8)), 1), "block.0–49×50");
}

#[test]
fn a_long_model_of_unequal_blocks_stays_narrow() {
    let model = stack(1250, |s, i, x| s.residual("", x, 8 + i as u64));
    let outline = checked_outline(&model);
    assert!(outline[outline.root(GraphId::MAIN)].children.len() <= 8);
    assert_eq!(outline.groups().filter(|(_, group)| group.class == "MLP" && group.operators == 3).count(), 1250);
}

#[test]
fn a_very_deep_chain_needs_no_stack() {
    assert_eq!(tree(&stack(70_000, |s, _, x| s.op("", "Relu", &[x])), 1), "block.0–69999×70000");
}

#[test]
fn a_gate_is_an_activation_only_if_it_gates_its_own_input() {
    for (gates_itself, class) in [(true, "SiLU"), (false, "")] {
        let mut s = Sketch::new();
        let (x, other) = (s.input("x"), s.input("other"));
        let gate = s.op("/act", "Sigmoid", &[x]);
        let y = s.op("/act", "Mul", &[if gates_itself { x } else { other }, gate]);
        let node = s.node(y);
        let outline = checked_outline(&s.finish(&[y]));
        assert_eq!(outline[outline.group_of(node)].class, class);
    }
}

#[test]
fn a_body_has_a_tree_of_its_own_and_counts_for_its_owner() {
    let mut s = Sketch::new();
    let (x, condition) = (s.input("x"), s.input("condition"));
    let captured = s.linear("/first", x, [4, 4]);
    let body = s.model.add_graph("then");
    s.graph = body;
    let inner = s.residual("/choice/branch", captured, 8);
    s.model[body].outputs.push(inner);
    s.graph = GraphId::MAIN;
    let y = s.op("/choice", "If", &[condition]);
    s.set(y, "then_branch", AttributeValue::Graph(body));
    let (owner, model) = (s.node(y), s.finish(&[y]));
    assert_eq!(tree(&model, 1), "first choice");
    let outline = checked_outline(&model);
    let choice = &outline[outline.group_of(owner)];
    assert_eq!((choice.operators, choice.parameters, outline[outline.root(body)].operators), (5, 64, 4));
}

#[test]
fn a_graph_with_a_cycle_still_has_an_outline() {
    let mut s = Sketch::new();
    let x = s.input("x");
    let a = s.op("/a", "Relu", &[x]);
    let b = s.op("/b", "Relu", &[a]);
    let first = s.node(a);
    s.model[first].inputs[0] = Some(b);
    let model = s.finish(&[b]);
    let outline =
        Outline::new(&model, &Roles::new(&model), &infer(&model, &Overrides::default()), &Attribution::new(&model));
    assert_eq!(outline.visible(outline.root(GraphId::MAIN)).len(), 2);
}

#[test]
fn a_checkpoint_folds_by_names_and_shapes() {
    let mut s = Sketch::new();
    let mut layers: Vec<_> = (0..12).map(|i| format!("h.{i}")).collect();
    layers.sort();
    for layer in layers {
        s.weight(&format!("{layer}.attn.weight"), &[4, if layer == "h.11" { 8 } else { 4 }]);
        s.weight(&format!("{layer}.ln.weight"), &[4]);
    }
    s.weight("wte.weight", &[10, 4]);
    let model = s.finish(&[]);
    assert_eq!(tree(&model, 2), "h.0–10×11(attn ln) h.11(attn ln) wte");
    let outline = checked_outline(&model);
    assert_eq!(outline[outline.root(GraphId::MAIN)].parameters, 11 * 20 + 36 + 40);
    assert_eq!(outline.groups().map(|(_, group)| group.weights.len()).sum::<usize>(), 25);
}
