//! Lists, tuples and dictionaries. An operator that changes one gives its new state as its last output.

use opscope_ir::{DType, Dim, Type, limits};

use super::{
    Call,
    call::{UNKNOWN_ARGUMENT, constant, integer, list, number_of},
    indexing, scalars,
};
use crate::shapes::{
    contents::position,
    fact::{Contents, Fact, join_types},
    rule::Inferred,
};

/// The opaque type of a value that is never read.
pub const UNINITIALIZED: &str = "uninitialized";

pub fn rule(call: &Call) -> Option<fn(&mut Call) -> Inferred> {
    Some(match call.name() {
        "Constant" => from_attribute,
        "Uninitialized" => |call| call.give_fact(Type::Opaque(UNINITIALIZED.into()).into()),
        "ListConstruct" => |call| call.give_fact(list(inputs(call))),
        "TupleConstruct" => |call| call.give_fact(tuple(inputs(call))),
        "DictConstruct" => dictionary,
        "ListUnpack" | "TupleUnpack" => unpack,
        "unchecked_cast" | "unchecked_unwrap_optional" | "unwrap_optional" => unwrap,
        "getitem" | "TupleIndex" => member,
        "len" => length,
        _ if !call.takes_list() || call.returns_tensors() => return None,
        "copy" | "list" => |call| call.give_fact(call.fact(0)?),
        "append" => |call| extend(call, list(vec![call.get(1).unwrap_or(Fact::ABSENT)])),
        "add" | "extend" => |call| extend(call, call.fact(1)?),
        "mul" => repeat,
        "slice" => slice,
        "reverse" => |call| give_changed(call, list(call.items(0)?.iter().rev().cloned().collect())),
        "set_item" => |call| change(call, set_member),
        "insert" => |call| change(call, insert),
        "pop" => pop,
        "contains" => contains,
        _ => return None,
    })
}

fn inputs(call: &Call) -> Vec<Fact> {
    (0..call.site.input_count()).map(|slot| call.site.input(slot).cloned().unwrap_or(Fact::ABSENT)).collect()
}

fn tuple(items: Vec<Fact>) -> Fact {
    let ty = Type::Tuple(items.iter().map(|item| item.ty.clone()).collect());
    Fact { contents: Contents::Items(items.into()), ..ty.into() }
}

/// A constant tuple or dictionary is written as a list, and only the declared type tells it apart.
fn from_attribute(call: &mut Call) -> Inferred {
    let fact = constant(call.site.node.attribute("value").ok_or(UNKNOWN_ARGUMENT)?);
    let declared = call.site.node.output(0).map(|value| &call.site.model[value].ty);
    match (declared, fact.items()) {
        (Some(Type::Tuple(_)), Some(items)) => call.give_fact(tuple(items.to_vec())),
        (Some(Type::Map(..)), _) => Ok(()),
        _ => call.give_fact(fact),
    }
}

/// Keys are not followed, so what is known of a value is what all have in common.
fn dictionary(call: &mut Call) -> Inferred {
    let entries = inputs(call);
    let key = entries.first().and_then(|key| key.ty.dtype()).unwrap_or(DType::String);
    let values = entries.into_iter().skip(1).step_by(2).map(|value| value.ty).reduce(|a, b| join_types(&a, &b));
    values.map_or(Ok(()), |values| call.give_fact(Type::Map(key, values.into()).into()))
}

/// The member at a position, or else what holds for all.
fn member_at(container: &Fact, position: Option<usize>) -> Fact {
    let known = position.and_then(|position| container.items()?.get(position).cloned());
    known.unwrap_or_else(|| match &container.ty {
        Type::Sequence(member) | Type::Map(_, member) => (**member).clone().into(),
        Type::Tuple(members) => position.and_then(|position| members.get(position).cloned()).unwrap_or_default().into(),
        _ => Fact::default(),
    })
}

fn unpack(call: &mut Call) -> Inferred {
    let container = call.site.required(0)?;
    (0..call.site.output_count()).for_each(|slot| call.site.set(slot, member_at(container, Some(slot))));
    Ok(())
}

fn unwrap(call: &mut Call) -> Inferred {
    let inner = call.site.input(0).map(|fact| match &fact.ty {
        Type::Optional(inner) => (**inner).clone().into(),
        _ => fact.clone(),
    });
    // `None` gets here only in a branch that does not run.
    call.give_fact(inner.unwrap_or_default())
}

fn member(call: &mut Call) -> Inferred {
    let container = call.site.input(0).cloned().or_else(|| call.get(0)).ok_or(UNKNOWN_ARGUMENT)?;
    let length =
        if let Type::Tuple(members) = &container.ty { Some(members.len()) } else { container.items().map(<[_]>::len) };
    let at = length.and_then(|length| position(&call.number(1), length));
    call.give_fact(member_at(&container, at))
}

fn length(call: &mut Call) -> Inferred {
    let container = call.fact(0)?;
    let length = match (container.items(), container.ty.shape()) {
        (Some(items), _) => Dim::from(items.len() as i64),
        (_, Some([rows, ..])) => rows.clone(),
        _ => Dim::UNKNOWN,
    };
    call.give_fact(integer(length))
}

fn give_changed(call: &mut Call, changed: Fact) -> Inferred {
    call.site.set(call.site.output_count().saturating_sub(1), changed);
    Ok(())
}

fn extend(call: &mut Call, more: Fact) -> Inferred {
    let own = call.fact(0)?;
    let joined = match own.items().zip(more.items()) {
        Some((own, more)) if own.len() + more.len() <= limits::LIST_MEMBERS => list([own, more].concat()),
        _ => own.join(&more).ty.into(),
    };
    give_changed(call, joined)
}

fn change(call: &mut Call, edit: fn(&Call, &mut Vec<Fact>) -> Option<()>) -> Inferred {
    let mut items = call.items(0)?.to_vec();
    edit(call, &mut items).filter(|()| items.len() <= limits::LIST_MEMBERS).ok_or(UNKNOWN_ARGUMENT)?;
    give_changed(call, list(items))
}

fn set_member(call: &Call, items: &mut Vec<Fact>) -> Option<()> {
    let at = position(&call.number(1), items.len())?;
    items.splice(at..=at, [call.get(2).unwrap_or(Fact::ABSENT)]);
    Some(())
}

fn insert(call: &Call, items: &mut Vec<Fact>) -> Option<()> {
    let (index, length) = (call.int(1).ok()?, items.len() as i64);
    let at = if index < 0 { index.saturating_add(length) } else { index }.clamp(0, length);
    items.insert(at as usize, call.get(2).unwrap_or(Fact::ABSENT));
    Some(())
}

fn pop(call: &mut Call) -> Inferred {
    let mut items = call.items(0)?.to_vec();
    let member = items.remove(position(&call.number(1), items.len()).ok_or(UNKNOWN_ARGUMENT)?);
    call.give_fact(member)?;
    give_changed(call, list(items))
}

fn repeat(call: &mut Call) -> Inferred {
    let (items, times) = (call.items(0)?, usize::try_from(call.int(1)?).unwrap_or(0));
    let length =
        items.len().checked_mul(times).filter(|&length| length <= limits::LIST_MEMBERS).ok_or(UNKNOWN_ARGUMENT)?;
    call.give_fact(list(items.iter().cycle().take(length).cloned().collect()))
}

fn slice(call: &mut Call) -> Inferred {
    let (items, step) = (call.items(0)?, call.int_or("step", 1)?);
    let span = indexing::span(call, &(items.len() as i64).into())?;
    let (start, count) = span.start.fixed().zip(span.count.fixed()).ok_or(UNKNOWN_ARGUMENT)?;
    let taken = (0..count).filter_map(|index| items.get(usize::try_from(start + index * step).ok()?).cloned());
    call.give_fact(list(taken.collect()))
}

fn contains(call: &mut Call) -> Inferred {
    let (items, wanted) = (call.items(0)?, number_of(&call.fact(1)?));
    let matches: Vec<_> = items.iter().map(|item| number_of(item).equals(&wanted)).collect();
    let found =
        if matches.contains(&Some(true)) { Some(true) } else { matches.iter().all(Option::is_some).then_some(false) };
    scalars::truth(call, found)
}
