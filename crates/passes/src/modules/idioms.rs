//! Layers that exporters spell out as several operators.

use opscope_ir::Category;
use smallvec::SmallVec;

use super::{GroupKind, classes::Word, parts::Parts, siblings::Siblings};

/// More than the steps of any idiom.
const LONGEST: usize = 16;

pub(super) struct Idiom {
    pub class: &'static str,
    pub category: Category,
    /// How many values it reads.
    inputs: usize,
    /// The operators in canonical order. `a|b` is either, `a?` is optional, and `mul'` has a constant operand.
    steps: &'static [&'static str],
}

const fn idiom(class: &'static str, category: Category, steps: &'static [&'static str]) -> Idiom {
    Idiom { class, category, inputs: 1, steps }
}

#[rustfmt::skip]
const IDIOMS: &[Idiom] = &[
    idiom("Linear", Category::Layer, &["matmul'", "add'"]),
    idiom("LayerNorm", Category::Normalization, &["mean", "sub", "pow'|mul", "mean", "add'", "sqrt", "div", "mul'?", "add'?"]),
    idiom("RMSNorm", Category::Normalization, &["pow'|mul", "mean", "add'", "sqrt", "div", "mul'?"]),
    idiom("RMSNorm", Category::Normalization, &["pow'|mul", "mean", "add'", "sqrt?", "div'|reciprocal|rsqrt", "mul", "mul'?"]),
    idiom("GELU", Category::Activation, &["div'|mul'", "erf", "add'", "mul'?", "mul", "mul'?"]),
    idiom("GELU", Category::Activation, &["pow'|mul", "mul?", "mul'", "add", "mul'", "tanh", "add'", "mul'?", "mul", "mul'?"]),
    idiom("SiLU", Category::Activation, &["sigmoid", "mul"]),
    idiom("Hardswish", Category::Activation, &["hardsigmoid", "mul"]),
    idiom("Mish", Category::Activation, &["softplus", "tanh", "mul"]),
    idiom("Snake", Category::Activation, &["mul'", "sin", "pow'", "mul'", "add"]),
    idiom("RoPE", Category::Math, &["slice", "neg", "slice", "concat", "mul'", "mul'", "add"]),
    Idiom { class: "RoPE", category: Category::Math, inputs: 3, steps: &["slice", "neg", "slice", "concat", "mul", "mul", "add"] },
];

impl Idiom {
    /// How many of the words this idiom covers. Conversions of type may come between its steps.
    fn length(&self, words: &[Option<Word>]) -> Option<usize> {
        let mut end = 0;
        for step in self.steps {
            let casts = words[end..].iter().take(2).take_while(|word| word.is_some_and(Word::is_cast)).count();
            let word = words.get(end + casts).copied().flatten();
            if word.is_some_and(|word| step.trim_end_matches('?').split('|').any(|name| word.is(name))) {
                end += casts + 1;
            } else if !step.ends_with('?') {
                return None;
            }
        }
        Some(end)
    }
}

/// The idiom that these parts are, apart from changes of layout and type.
pub(super) fn recognise(parts: &Parts, siblings: &Siblings) -> Option<&'static Idiom> {
    let words = siblings.parts.iter().map(|&part| parts.word(part)).filter(|word| !word.is_some_and(Word::is_layout));
    let words: SmallVec<[_; LONGEST]> = words.take(LONGEST).collect();
    let inputs = || siblings.signature(parts, 0..siblings.len()).1.len();
    IDIOMS.iter().find(|idiom| idiom.length(&words) == Some(words.len()) && idiom.inputs == inputs())
}

/// Makes a group of each idiom that no module stands for.
pub(super) fn bundle(parts: &mut Parts, siblings: Siblings) -> Siblings {
    let words: Vec<_> = siblings.parts.iter().map(|&part| parts.word(part)).collect();
    let mut last_reader: Vec<_> = (0..siblings.len()).collect();
    (0..siblings.len()).for_each(|to| siblings.producers(to).for_each(|from| last_reader[from] = to));
    let (mut found, mut start) = (Vec::new(), 0);
    while start < siblings.len() {
        let is_opening = words[start].is_some_and(|word| !word.is_layout());
        let fits = |idiom: &Idiom| {
            let end = start + idiom.length(&words[start..])?;
            let is_closed = (start..end - 1).all(|sibling| (sibling + 1..end).contains(&last_reader[sibling]));
            (is_closed && siblings.signature(parts, start..end).1.len() == idiom.inputs).then_some(end)
        };
        let end = is_opening.then(|| IDIOMS.iter().find_map(fits)).flatten();
        found.extend(end.map(|end| (start..end, ())));
        start = end.unwrap_or(start + 1);
    }
    siblings.replace(parts, found, |parts, members, ()| parts.add_group(GroupKind::Module, None, members.to_vec()))
}
