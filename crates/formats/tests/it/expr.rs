use opscope_formats::{ReadOptions, expr::find};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::texts::{assert_refused, fixture, lines, model, names};

#[test]
fn the_whole_operator_table_is_read() {
    let table = [
        ("(A+B)", "Add(A, B)"),
        ("(A+2)", "Add(A, constant=2)"),
        ("(A--2.5)", "Sub(A, constant=-2.5)"),
        ("(A * B)", "Mul(A, B)"),
        ("A / B", "Div(A, B)"),
        ("(-A)", "Negative(A)"),
        ("(1e-07)", "Scalar(value=1e-07)"),
        ("(-2)", "Scalar(value=-2.0)"),
        ("T.identity(3)", "Identity(size=3)"),
        ("T.ones([3, n])", "Ones(shape=[3, n])"),
        ("T.ones([])", "Ones(shape=[])"),
        ("T.power(A, 2)", "Power(A, exponent=2)"),
        ("A ** -0.5", "Power(A, exponent=-0.5)"),
        ("T.einsum('ik, kj -> ij',A,B)", "Einsum(A, B, equation=ik,kj->ij)"),
        ("T.norm(A, 2, None)", "Norm(A, order=2)"),
        ("np.linalg.norm(A, axis=(0, 1), ord=np.inf)", "Norm(A, order=inf, axis=[0, 1])"),
        ("T.tensorinv(A, ind=1)", "TensorInverse(A, ind=1)"),
        ("T.zeros_like(A)", "ZerosLike(A)"),
        ("ad.OnesLike(A)", "OnesLike(A)"),
        ("T.clone(A)", "Clone(A)"),
        ("(A)1", "Clone(A, copy=1)"),
        ("A @ B", "MatMul(A, B)"),
        ("T.dot(A, B,)", "MatMul(A, B)"),
        ("T.sum(A, 0)", "Sum(A, axis=[0])"),
        ("T.transpose(A, [1, 0])", "Transpose(A, axes=[1, 0])"),
    ];
    for (text, node) in table {
        assert_eq!(lines(&model(text)), [format!("output:0 = {node}")], "{text}");
    }
}

#[test]
fn operators_bind_as_in_python() {
    for (bare, bracketed) in [
        ("A - B - C", "((A-B)-C)"),
        ("A + B * C - D", "((A+(B * C))-D)"),
        ("-A * B", "((-A) * B)"),
        ("-A ** 2", "(-T.power(A, 2))"),
        ("A ** B ** C", "T.power(A, T.power(B, C))"),
        ("A @ B * C", "((A @ B) * C)"),
    ] {
        assert_eq!(lines(&model(bare)), lines(&model(bracketed)), "{bare}");
    }
}

#[test]
fn equal_subexpressions_are_one_node() {
    let model = model(fixture("expr/loss_and_gradient.expr"));
    assert_eq!((model.nodes.len(), model.main().outputs.len()), (8, 2));
    assert_eq!(names(&model, &model.main().inputs), ["A", "B", "C"]);
}

#[test]
fn comments_bindings_and_declarations() {
    let model = model(
        "# A residual\nk = 4\nA, B: float64[n, 2*k]  # both\nr = (A -  # split\n  B)\nloss = r * r + k; spare = -r",
    );
    assert_eq!(lines(&model), ["r = Sub(A, B)", "%3 = Mul(r, r)", "loss = Add(%3, constant=4)", "spare = Negative(r)"]);
    assert_eq!(names(&model, &model.main().outputs), ["loss", "spare"]);
    assert_eq!(model[model.main().inputs[1]].ty.to_string(), "float64[n, 8]");
}

#[test]
fn a_hundred_thousand_terms_deep_do_not_overflow() {
    let depth = 100_000;
    for (open, close) in [("(", "+B)"), ("T.norm(", ")"), ("-", ""), ("B**", ""), ("", "-B")] {
        assert_eq!(model(format!("y = {}A{}", open.repeat(depth), close.repeat(depth))).nodes.len(), depth);
    }
    assert_refused(&format!("T.ones({}1{})", "[".repeat(depth), "]".repeat(depth)), "cannot hold a list");
}

#[test]
fn faults_have_a_line_and_a_column() {
    assert_refused("A + B\n\nä + * C", "line 3, column 5: expected a name");
    assert_refused("x = T.frob(A)", "line 1, column 7: `frob` is not one of");
    assert_refused("A + (B * (C + D)", "line 1, column 5: this `(` is not closed");
    assert_refused("A + B)", "line 1, column 6: this `)` closes nothing");
    assert_refused("A + 2x", "column 5: `2x` is not a number");
    assert_refused("A + B $", "column 7: '$' has no meaning");
    assert_refused("T.einsum('ij,jk->ik', A)", "column 10: 'ij,jk->ik' names 2 operands");
    assert_refused("T.einsum('ij->k', A)", "'k' is in no operand");
    assert_refused("T.einsum('ij->j, A)", "not closed");
    assert_refused("T.norm(A, 2, None, 4)", "column 20: norm does not take");
    assert_refused("T.power(A)", "two operands");
    assert_refused("A: real[3]", "column 4: `real` is not an element type");
    assert_refused("A: [3, , 4]", "column 8: expected a size");
    assert_refused("0.5,-1,2\n3,4,5", "no model");
    assert_refused("Dear reader, this (short) note is prose.", "no model");
}

#[test]
fn a_subexpression_is_found_by_text_or_name() {
    let model = model("s = A + B\nt = A + B\nT.norm(s * 3) - C");
    let found =
        |text| find(&model, text).map(|values| names(&model, &values).join(" ")).unwrap_or_else(|error| error.message);
    assert_eq!([found("(A+B)"), found("t"), found("(s * 3.0)"), found("A+B, C")], ["s", "s", "%4", "s C"]);
    assert_eq!([found("B + A"), found("A + D")], ["the model has no such Add", "nothing in the model is called 'D'"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_tokens_give_a_sound_graph_or_a_placed_error(
        tokens in vec(select(&["A", "ä", "2", "(", ")", "[", "]", ",", "+", "-", "**", "=", ":", "\n", "T.norm(", "T.ones(", "'i'", "#", " "][..]), 0..9),
    ) {
        match opscope_formats::read(format!("x = y + z\n{}", tokens.concat()).into_bytes(), &ReadOptions::default()) {
            Ok(loaded) => prop_assert_eq!(loaded.diagnostics, []),
            Err(error) => prop_assert!(error.message.starts_with("line "), "{}", error.message),
        }
    }
}
