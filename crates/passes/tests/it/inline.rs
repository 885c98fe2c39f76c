use std::borrow::Cow;

use opscope_ir::{Attribute, AttributeValue, Function, FunctionId, GraphId, Operator, Owner, ValueId};
use opscope_passes::inline::{InlineError, inline};

use crate::sketch::Sketch;

/// Defines a function of one input, whose `body` gives its output.
fn define(s: &mut Sketch, name: &str, body: impl FnOnce(&mut Sketch, FunctionId, ValueId) -> ValueId) -> FunctionId {
    let graph = s.model.add_graph(name);
    let attributes = vec![Attribute::new("slope", AttributeValue::Float(0.5))];
    let id = s.model.functions.push(Function {
        domain: "lib".into(),
        name: name.into(),
        overload: String::new(),
        graph,
        attributes,
    });
    (s.model[graph].owner, s.graph) = (Owner::Function(id), graph);
    let x = s.input("x");
    let y = body(s, id, x);
    s.model[graph].outputs.push(y);
    s.graph = GraphId::MAIN;
    id
}

fn call(s: &mut Sketch, function: FunctionId, x: ValueId) -> ValueId {
    let y = s.op("", "Identity", &[x]);
    let (node, operator) = (s.node(y), Operator::new("lib", &s.model[function].name));
    s.model[node].op = s.model.intern(operator.calling(function));
    y
}

#[test]
fn a_model_without_calls_is_not_copied() {
    assert!(matches!(inline(&Sketch::new().model).unwrap().model, Cow::Borrowed(_)));
}

#[test]
fn calls_become_scopes_with_their_own_attributes() {
    let mut s = Sketch::new();
    let leaky = define(&mut s, "Leaky", |s, _, x| {
        let y = s.op("", "LeakyRelu", &[x]);
        s.set(y, "alpha", AttributeValue::Reference("slope".into()))
    });
    let x = s.input("x");
    let first = call(&mut s, leaky, x);
    s.set(first, "slope", AttributeValue::Float(0.25));
    let second = call(&mut s, leaky, first);
    let original = s.finish(&[second]);
    let inlined = inline(&original).unwrap();
    let model = &*inlined.model;
    let [a, b] = model.main().nodes[..] else { panic!("two nodes") };
    assert_eq!([a, b].map(|node| model[node].attribute("alpha").unwrap().as_float()), [Some(0.25), Some(0.5)]);
    assert_eq!([a, b].map(|node| model.scope_path(model[node].scope.unwrap())), ["Leaky.0", "Leaky.1"]);
    assert_eq!(model[model[a].scope.unwrap()].class, "Leaky");
    assert_eq!((model[b].input(0), model[b].output(0)), (model[a].output(0), Some(model.main().outputs[0])));
    assert_eq!(original[inlined.original(b)].graph, original[leaky].graph);
}

#[test]
fn a_function_that_returns_its_input_becomes_an_identity() {
    let mut s = Sketch::new();
    let same = define(&mut s, "Same", |_, _, x| x);
    let x = s.input("x");
    let y = call(&mut s, same, x);
    let model = inline(&s.finish(&[y])).unwrap().model.into_owned();
    let node = model[model.main().outputs[0]].producer().unwrap();
    assert!(model.op(node).is_identity() && model[node].input(0) == Some(model.main().inputs[0]));
}

#[test]
fn recursion_and_explosion_are_refused() {
    for (doublings, error) in [(0, InlineError::TooDeep), (60, InlineError::TooLarge)] {
        let mut s = Sketch::new();
        let mut function = define(&mut s, "Base", |s, own, x| if doublings == 0 { call(s, own, x) } else { x });
        for _ in 0..doublings {
            function = define(&mut s, "Twice", |s, _, x| (0..2).fold(x, |x, _| call(s, function, x)));
        }
        let x = s.input("x");
        let y = call(&mut s, function, x);
        assert_eq!(inline(&s.finish(&[y])).err(), Some(error));
    }
}
