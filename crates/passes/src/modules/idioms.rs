//! Layers that exporters spell out as several operators.

use opscope_ir::{Activation, Binary, Category, Kind, Reduction, Unary};
use smallvec::SmallVec;

use super::{GroupKind, classes::Use, parts::Parts, siblings::Siblings};

/// More than the steps of any idiom.
const LONGEST: usize = 16;

pub(super) struct Idiom {
    pub class: &'static str,
    pub category: Category,
    /// How many values it reads.
    inputs: usize,
    /// The operators in canonical order.
    steps: &'static [Step],
}

#[derive(Clone, Copy)]
enum Step {
    /// An operator of this kind. If it has two operands, both are data.
    Is(Kind),
    /// One whose other operand is a constant or a weight.
    WithConstant(Kind),
    AnyOf(&'static [Step]),
    Optional(&'static Step),
    /// One or more of these, in any order.
    Several(&'static [Step]),
}

use Step::{AnyOf, Is, Optional, Several, WithConstant};

const ADD: Step = Is(Kind::Binary(Binary::Add));
const SUB: Step = Is(Kind::Binary(Binary::Subtract));
const MUL: Step = Is(Kind::Binary(Binary::Multiply));
const DIV: Step = Is(Kind::Binary(Binary::Divide));
const SHIFT: Step = WithConstant(Kind::Binary(Binary::Add));
const SCALE: Step = WithConstant(Kind::Binary(Binary::Multiply));
const DIV_CONSTANT: Step = WithConstant(Kind::Binary(Binary::Divide));
const POWER: Step = AnyOf(&[WithConstant(Kind::Binary(Binary::Power)), Is(Kind::Unary(Unary::Square))]);
const SQUARE: Step = AnyOf(&[POWER, MUL]);
const MEAN: Step = Is(Kind::Reduce(Reduction::Mean));
const SQRT: Step = Is(Kind::Unary(Unary::Sqrt));
const RSQRT: Step = Is(Kind::Unary(Unary::Rsqrt));
const MOMENTS: &[Step] = &[MEAN, SUB, SQUARE, Is(Kind::Binary(Binary::SquaredDifference))];
const CENTRING: &[Step] = &[MUL, NEGATE, WithConstant(Kind::Binary(Binary::Subtract))];
const INVERT: Step = AnyOf(&[DIV_CONSTANT, Is(Kind::Unary(Unary::Reciprocal)), RSQRT]);
const TANH: Step = Is(Kind::Activation(Activation::Tanh));
const SLICE: Step = Is(Kind::Slice);
const NEGATE: Step = Is(Kind::Unary(Unary::Negate));

const fn idiom(class: &'static str, category: Category, steps: &'static [Step]) -> Idiom {
    Idiom { class, category, inputs: 1, steps }
}

#[rustfmt::skip]
const IDIOMS: &[Idiom] = &[
    idiom("Linear", Category::Layer, &[WithConstant(Kind::MatMul), SHIFT]),
    idiom("LayerNorm", Category::Normalization, &[MEAN, SUB, SQUARE, MEAN, SHIFT, SQRT, DIV, Optional(&SCALE), Optional(&SHIFT)]),
    // From the moments, with the weight folded into the factor.
    idiom("LayerNorm", Category::Normalization, &[MEAN, Several(MOMENTS), SHIFT, RSQRT, Optional(&SCALE), MUL, Optional(&AnyOf(CENTRING)), Optional(&AnyOf(CENTRING)), Optional(&AnyOf(CENTRING)), Optional(&AnyOf(&[ADD, SHIFT]))]),
    idiom("RMSNorm", Category::Normalization, &[SQUARE, MEAN, SHIFT, SQRT, DIV, Optional(&SCALE)]),
    idiom("RMSNorm", Category::Normalization, &[SQUARE, MEAN, SHIFT, Optional(&SQRT), INVERT, MUL, Optional(&SCALE)]),
    idiom("GELU", Category::Activation, &[AnyOf(&[DIV_CONSTANT, SCALE]), Is(Kind::Unary(Unary::Erf)), SHIFT, Optional(&SCALE), MUL, Optional(&SCALE)]),
    idiom("GELU", Category::Activation, &[SQUARE, Optional(&MUL), SCALE, ADD, SCALE, TANH, SHIFT, Optional(&SCALE), MUL, Optional(&SCALE)]),
    idiom("SiLU", Category::Activation, &[Is(Kind::Activation(Activation::Sigmoid)), MUL]),
    idiom("Hardswish", Category::Activation, &[Is(Kind::Activation(Activation::HardSigmoid)), MUL]),
    idiom("Mish", Category::Activation, &[Is(Kind::Activation(Activation::Softplus)), TANH, MUL]),
    idiom("Snake", Category::Activation, &[SCALE, Is(Kind::Unary(Unary::Sin)), POWER, SCALE, ADD]),
    idiom("RoPE", Category::Math, &[SLICE, NEGATE, SLICE, Is(Kind::Concat), SCALE, SCALE, ADD]),
    Idiom { class: "RoPE", category: Category::Math, inputs: 3, steps: &[SLICE, NEGATE, SLICE, Is(Kind::Concat), MUL, MUL, ADD] },
];

impl Step {
    fn fits(self, usage: Use) -> bool {
        match self {
            Is(kind) => usage.kind == kind && !(usage.is_unary && matches!(kind, Kind::Binary(_))),
            WithConstant(kind) => usage.kind == kind && usage.is_unary,
            AnyOf(steps) | Several(steps) => steps.iter().any(|step| step.fits(usage)),
            Optional(step) => step.fits(usage),
        }
    }
}

impl Idiom {
    /// How many of the operators this idiom covers. Conversions of type may come between its steps.
    fn length(&self, uses: &[Option<Use>]) -> Option<usize> {
        let mut end = 0;
        for step in self.steps {
            let casts = uses[end..].iter().take(2).take_while(|usage| usage.is_some_and(Use::is_cast)).count();
            let usage = uses.get(end + casts).copied().flatten();
            if usage.is_some_and(|usage| step.fits(usage)) {
                end += casts + 1;
                if matches!(step, Several(_)) {
                    end += uses[end..]
                        .iter()
                        .take(LONGEST)
                        .take_while(|usage| usage.is_some_and(|it| step.fits(it)))
                        .count();
                }
            } else if !matches!(step, Optional(_)) {
                return None;
            }
        }
        Some(end)
    }
}

/// The idiom that these parts are, apart from changes of layout and type.
pub(super) fn recognise(parts: &Parts, siblings: &Siblings) -> Option<&'static Idiom> {
    let uses = siblings.parts.iter().map(|&part| parts.usage(part)).filter(|usage| !usage.is_some_and(Use::is_layout));
    let uses: SmallVec<[_; LONGEST]> = uses.take(LONGEST).collect();
    let inputs = || siblings.signature(parts, 0..siblings.len()).1.len();
    IDIOMS.iter().find(|idiom| idiom.length(&uses) == Some(uses.len()) && idiom.inputs == inputs())
}

/// Makes a group of each idiom that no module stands for.
pub(super) fn bundle(parts: &mut Parts, siblings: Siblings) -> Siblings {
    let uses: Vec<_> = siblings.parts.iter().map(|&part| parts.usage(part)).collect();
    let mut last_reader: Vec<_> = (0..siblings.len()).collect();
    (0..siblings.len()).for_each(|to| siblings.producers(to).for_each(|from| last_reader[from] = to));
    let (mut found, mut start) = (Vec::new(), 0);
    while start < siblings.len() {
        let is_opening = uses[start].is_some_and(|usage| !usage.is_layout());
        let fits = |idiom: &Idiom| {
            let end = start + idiom.length(&uses[start..])?;
            let is_closed = (start..end - 1).all(|sibling| (sibling + 1..end).contains(&last_reader[sibling]));
            (is_closed && siblings.signature(parts, start..end).1.len() == idiom.inputs).then_some(end)
        };
        let end = is_opening.then(|| IDIOMS.iter().find_map(fits)).flatten();
        found.extend(end.map(|end| (start..end, ())));
        start = end.unwrap_or(start + 1);
    }
    siblings.replace(parts, found, |parts, members, ()| parts.add_group(GroupKind::Module, None, members.to_vec()))
}
