use opscope_ir::{GraphId, Model, NodeId};
use opscope_passes::costs::Attribution;
use opscope_passes::modules::{Child, GroupId, GroupKind, Outline, Repeat, Roles};
use opscope_passes::shapes::{Overrides, infer};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use crate::sketch::Sketch;

/// A model's outline, after checking all that holds for every outline.
pub fn checked_outline(model: &Model) -> Outline {
    let roles = Roles::new(model);
    let outline = Outline::new(model, &roles, &infer(model, &Overrides::default()), &Attribution::new(model));
    let mut listed = Vec::new();
    for (id, group) in outline.groups() {
        for node in group
            .children
            .iter()
            .filter_map(|child| if let Child::Node(node) = child { Some(node) } else { None })
            .chain(&group.hidden)
        {
            assert_eq!((outline.group_of(*node), roles.is_visible(*node)), (id, !group.hidden.contains(node)));
            listed.push(*node);
        }
        assert!(
            outline
                .subgroups(id)
                .all(|child| outline[child].parent == Some(id) && outline[child].parameters <= group.parameters)
        );
        match group.kind {
            GroupKind::Module => assert!(group.children.len() <= 32),
            GroupKind::Repeat(kind) => check_repeat(model, &roles, &outline, id, kind),
        }
    }
    listed.sort();
    assert_eq!(listed, model.nodes.keys().collect::<Vec<_>>());
    // Groups are stretches of this order, so siblings cannot depend on each other in a cycle.
    let root = outline.root(GraphId::MAIN);
    for (position, &node) in outline.visible(root).iter().enumerate() {
        assert!(producers(model, &roles, node).all(|from| outline.position(root, from).unwrap() < position));
    }
    assert_eq!(outline[root].operators as usize, model.nodes.len());
    outline
}

fn producers(model: &Model, roles: &Roles, node: NodeId) -> impl Iterator<Item = NodeId> {
    model.reads(node).filter_map(|value| model[roles.source(value)?].producer())
}

fn check_repeat(model: &Model, roles: &Roles, outline: &Outline, repeat: GroupId, kind: Repeat) {
    let instances: Vec<_> = outline.subgroups(repeat).collect();
    assert!(instances.len() > 1 && instances.len() == outline[repeat].children.len());
    let describe = |instance| -> Vec<_> {
        let operand = |value| {
            let inside = roles.source(value).and_then(|source| outline.position(instance, model[source].producer()?));
            (inside, roles.stored(value).and_then(|stored| model[stored].weight()).map(|tensor| tensor.dims.clone()))
        };
        let nodes = outline.visible(instance).iter().map(|&node| &model[node]);
        nodes.map(|node| (node.op, node.present_inputs().map(operand).collect::<Vec<_>>())).collect()
    };
    for &[before, instance] in instances.array_windows() {
        assert_eq!((outline[before].structure, describe(before)), (outline[instance].structure, describe(instance)));
        let sources = || outline.visible(instance).iter().flat_map(|&node| producers(model, roles, node));
        let within = |group, node| outline.position(group, node).is_some();
        match kind {
            Repeat::Sequential => assert!(model.nodes.is_empty() || sources().any(|from| within(before, from))),
            Repeat::Parallel => assert!(sources().all(|from| within(instance, from) || !within(repeat, from))),
        }
    }
}

/// An operator, its scope, and how far back its operands are.
type Step = (usize, usize, usize, usize);

const OPERATORS: [&str; 8] = ["Relu", "Add", "Mul", "MatMul", "MatMul", "Shape", "Identity", "Sigmoid"];
const SCOPES: [&str; 10] = ["", "", "/a", "/a_1", "/a/b", "/a/b_1", "/c.0", "/c.1", "/h.#", "/h.#/d"];

/// Repeats each stretch of steps some times over.
fn build(stretches: &[(Vec<Step>, usize)], with_names: bool) -> Model {
    let mut s = Sketch::new();
    let mut values = vec![s.input("x"), s.input("y")];
    for (steps, count) in stretches {
        for (round, &(op, scope, near, far)) in
            (0..*count).flat_map(|round| steps.iter().map(move |step| (round, step)))
        {
            let scope = if with_names { SCOPES[scope].replace('#', &round.to_string()) } else { String::new() };
            let [near, far] = [near, far].map(|back| values[values.len().saturating_sub(back + 1)]);
            values.push(match OPERATORS[op] {
                "MatMul" => s.linear(&scope, near, [4, op as u64]),
                name @ ("Add" | "Mul") => s.op(&scope, name, &[near, far]),
                name => s.op(&scope, name, &[near]),
            });
        }
    }
    s.finish(&values[values.len() - 1..])
}

fn stretches() -> impl Strategy<Value = Vec<(Vec<Step>, usize)>> {
    vec((vec((0..OPERATORS.len(), 0..SCOPES.len(), 0..3usize, 0..12usize), 1..12), 1..6usize), 1..5)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn invariants_hold_for_any_graph(stretches in stretches(), with_names: bool) {
        checked_outline(&build(&stretches, with_names));
    }

    #[test]
    fn invariants_hold_in_any_file_order(stretches in stretches(), with_names: bool) {
        let mut model = build(&stretches, with_names);
        model[GraphId::MAIN].nodes.reverse();
        checked_outline(&model);
    }
}
