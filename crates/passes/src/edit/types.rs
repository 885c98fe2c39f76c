//! Keeping the types that a model states true.

use opscope_ir::{Dim, Editor, GraphId, Model, NodeId, Origin, TensorType, Type, identifier};
use rustc_hash::FxHashMap;

use super::values;
use crate::{
    extract::dependents,
    shapes::{Overrides, Shapes, infer, map_dims},
};

/// Restates each length that inference finds to have changed. `sizes` are those that the inputs were given.
pub fn restate(original: &Model, editor: &mut Editor, sizes: &Overrides) {
    let (before, after) = (unaided(original), unaided(editor));
    let declared = |model: &Model| -> Vec<_> { model.main().inputs.iter().map(|&it| model[it].ty.clone()).collect() };
    let mut bound: FxHashMap<_, _> = sizes.dims.iter().map(|(name, length)| (name.clone(), *length)).collect();
    let mut spellings = FxHashMap::default();
    for (was, now) in declared(original).iter().zip(&declared(editor)) {
        for (was, now) in was.shape().unwrap_or_default().iter().zip(now.shape().unwrap_or_default()) {
            bound.extend(was.name().map(str::to_owned).zip(now.fixed()));
            spellings.extend(now.name().map(|name| (identifier(name), name.to_owned())));
        }
    }
    // Past an unknown operator, a stated length can be neither confirmed nor corrected.
    let is_reshaped = |&value: &_| {
        let outline = |shapes: &Shapes| shapes.ty(value).shape().map(<[_]>::to_vec);
        outline(&before) != outline(&after)
    };
    let is_rewired = |node: &NodeId| {
        let operands = original[*node].present_inputs().zip(editor[*node].present_inputs());
        operands.take(1).any(|(was, now)| was != now && before.ty(was) != after.ty(now))
    };
    let rewired = original.main().nodes.iter().copied().filter(is_rewired).flat_map(|it| editor[it].present_outputs());
    let resized = original.main().inputs.iter().copied().filter(is_reshaped).filter(|_| bound.is_empty());
    let is_doubtful = dependents(editor, &rewired.chain(resized).collect::<Vec<_>>());

    let spell = |dim: &Dim| match dim.name() {
        _ if dim.fixed().is_some() || !dim.is_known() => dim.clone(),
        _ if dim.mentions(&mut |name| !spellings.contains_key(name)) => Dim::UNKNOWN,
        Some(name) => Dim::named(&spellings[name]),
        None => Dim::named(&dim.to_string()),
    };
    let bind = |dim: &Dim| {
        let whole = dim.name().and_then(|text| bound.get(text)).map(|&length| length.into());
        let formula = dim.name().and_then(Dim::parse).filter(|it| it.mentions(&mut |name| bound.contains_key(name)));
        let formula = formula.map(|it| spell(&it.substitute(&|name| bound.get(name).map(|&length| length.into()))));
        whole.or(formula).unwrap_or_else(|| dim.clone())
    };
    for value in values(editor).into_iter().filter(|&value| original.values.is_valid(value)) {
        let (stated, was, now) = (&original[value], before.ty(value), after.ty(value));
        let is_given = matches!(stated.origin, Origin::Input) && stated.graph == GraphId::MAIN;
        if is_given || stated.weight().is_some() || stated.ty == Type::Unknown {
            continue;
        }
        let kept = map_dims(&stated.ty, &mut |dim| if is_doubtful[value] { Dim::UNKNOWN } else { bind(dim) });
        let ty = match (&kept, stated.ty.shape(), now.shape()) {
            (Type::Tensor(kept), Some(stated), Some(lengths)) => {
                let same_rank = |shape: &&[Dim]| shape.len() == lengths.len() && stated.len() == lengths.len();
                let earlier = was.shape().filter(same_rank);
                let length = |(axis, length): (usize, &Dim)| match (earlier, kept.shape.as_deref().filter(same_rank)) {
                    (Some(earlier), _) if earlier[axis] == *length && length.is_known() => bind(&stated[axis]),
                    (_, Some(kept)) if !length.is_known() => kept[axis].clone(),
                    _ => spell(length),
                };
                let shape = Some(lengths.iter().enumerate().map(length).collect());
                Type::Tensor(TensorType { dtype: now.dtype().or(kept.dtype), shape })
            }
            (Type::Tensor(kept), ..) => Type::Tensor(TensorType { dtype: now.dtype().or(kept.dtype), ..kept.clone() }),
            _ if was == now => kept,
            _ => map_dims(&kept, &mut |_| Dim::UNKNOWN),
        };
        editor.declare(value, ty);
    }
}

/// What follows from the inputs alone.
fn unaided(model: &Model) -> Shapes {
    let mut bare = model.clone();
    for value in values(model) {
        if model[value].producer().is_some() {
            bare[value].ty = Type::Unknown;
        } else if model[value].weight().is_none() && model[value].graph != GraphId::MAIN {
            bare[value].ty = map_dims(&model[value].ty, &mut |_| Dim::UNKNOWN);
        }
    }
    infer(&bare, &Overrides::default())
}
