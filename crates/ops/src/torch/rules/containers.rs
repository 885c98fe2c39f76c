//! Lists, tuples and dictionaries. An operator that changes one gives its new state as its last output.

use opscope_ir::{DType, Dim, Kind, Type, ValueId, limits};

use super::{indexing, scalars};
use crate::{
    Definition,
    settings::Cut,
    shapes::{Contents, Fact, Inferred, Site, UNKNOWN_ARGUMENT, algebra, element::OWN, join_types, position},
    torch::Schema,
};

/// The opaque type of a value that is never read.
pub const UNINITIALIZED: &str = "uninitialized";

pub fn define(name: &str, schema: Option<&Schema>) -> Option<Definition> {
    let kind = match name {
        "Constant" => Kind::Constant,
        "unchecked_cast" => Kind::Identity,
        "len" => Kind::Measure,
        _ => Kind::Other,
    };
    Some(Definition::own(kind, rule(name, schema)?).giving(OWN))
}

fn rule(name: &str, schema: Option<&Schema>) -> Option<fn(&mut Site) -> Inferred> {
    let takes_list = |schema: &Schema| schema.arguments.first().is_some_and(|argument| argument.ty.is_list());
    Some(match name {
        "Constant" => from_attribute,
        "Uninitialized" => |site| site.set_result(Type::Opaque(UNINITIALIZED.into())),
        "ListConstruct" => |site| site.set_result(Fact::list(inputs(site))),
        "TupleConstruct" => |site| site.set_result(tuple(inputs(site))),
        "DictConstruct" => dictionary,
        "ListUnpack" | "TupleUnpack" => unpack,
        "unchecked_cast" | "unchecked_unwrap_optional" | "unwrap_optional" => unwrap,
        "getitem" | "TupleIndex" => member,
        "len" => length,
        _ if schema.is_none_or(|schema| !takes_list(schema) || schema.returns_tensors()) => return None,
        "copy" | "list" => |site| site.set_result(site.required(0)?.clone()),
        "append" => |site| extend(site, Fact::list(vec![site.input(1).cloned().unwrap_or(Fact::ABSENT)])),
        "add" | "extend" => |site| extend(site, site.required(1)?.clone()),
        "mul" => repeat,
        "slice" => slice,
        "reverse" => |site| give_changed(site, Fact::list(site.items(0)?.iter().rev().cloned().collect())),
        "set_item" => |site| change(site, set_member),
        "insert" => |site| change(site, insert),
        "pop" => pop,
        "contains" => contains,
        _ => return None,
    })
}

fn inputs(site: &Site) -> Vec<Fact> {
    let given = |value: &Option<ValueId>| value.map(|value| site.fact(value)).filter(|fact| !fact.is_absent()).cloned();
    site.node.inputs.iter().map(|value| given(value).unwrap_or(Fact::ABSENT)).collect()
}

fn tuple(items: Vec<Fact>) -> Fact {
    let ty = Type::Tuple(items.iter().map(|item| item.ty.clone()).collect());
    Fact { contents: Contents::Items(items.into()), ..ty.into() }
}

/// A constant tuple or dictionary is written as a list, and only the declared type tells it apart.
fn from_attribute(site: &mut Site) -> Inferred {
    let fact = Fact::literal(site.node.attribute("value").ok_or(UNKNOWN_ARGUMENT)?);
    let declared = site.node.output(0).map(|value| &site.model[value].ty);
    match (declared, fact.items()) {
        (Some(Type::Tuple(_)), Some(items)) => site.set_result(tuple(items.to_vec())),
        (Some(Type::Map(..)), _) => Ok(()),
        _ => site.set_result(fact),
    }
}

/// Keys are not followed, so what is known of a value is what all have in common.
fn dictionary(site: &mut Site) -> Inferred {
    let entries = inputs(site);
    let key = entries.first().and_then(|key| key.ty.dtype()).unwrap_or(DType::String);
    let values = entries.into_iter().skip(1).step_by(2).map(|value| value.ty).reduce(|a, b| join_types(&a, &b));
    values.map_or(Ok(()), |values| site.set_result(Type::Map(key, values.into())))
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

fn unpack(site: &mut Site) -> Inferred {
    let container = site.required(0)?;
    (0..site.output_count()).for_each(|slot| site.set(slot, member_at(container, Some(slot))));
    Ok(())
}

fn unwrap(site: &mut Site) -> Inferred {
    let inner = site.input(0).map(|fact| match &fact.ty {
        Type::Optional(inner) => (**inner).clone().into(),
        _ => fact.clone(),
    });
    // `None` gets here only in a branch that does not run.
    site.set_result(inner.unwrap_or_default())
}

fn member(site: &mut Site) -> Inferred {
    let container = site.required(0)?;
    let length =
        if let Type::Tuple(members) = &container.ty { Some(members.len()) } else { container.items().map(<[_]>::len) };
    let at = length.and_then(|length| position(&site.number_or_unknown(1), length));
    site.set_result(member_at(container, at))
}

fn length(site: &mut Site) -> Inferred {
    let container = site.required(0)?;
    let length = match (container.items(), container.ty.shape()) {
        (Some(items), _) => Dim::from(items.len() as i64),
        (_, Some([rows, ..])) => rows.clone(),
        _ => Dim::UNKNOWN,
    };
    site.set_result(Fact::integer(length))
}

fn give_changed(site: &mut Site, changed: Fact) -> Inferred {
    site.set(site.output_count().saturating_sub(1), changed);
    Ok(())
}

fn extend(site: &mut Site, more: Fact) -> Inferred {
    let own = site.required(0)?;
    let joined = match own.items().zip(more.items()) {
        Some((own, more)) if own.len() + more.len() <= limits::LIST_MEMBERS => Fact::list([own, more].concat()),
        _ => own.join(&more).ty.into(),
    };
    give_changed(site, joined)
}

fn change(site: &mut Site, edit: fn(&Site, &mut Vec<Fact>) -> Option<()>) -> Inferred {
    let mut items = site.items(0)?.to_vec();
    edit(site, &mut items).filter(|()| items.len() <= limits::LIST_MEMBERS).ok_or(UNKNOWN_ARGUMENT)?;
    give_changed(site, Fact::list(items))
}

fn set_member(site: &Site, items: &mut Vec<Fact>) -> Option<()> {
    let at = position(&site.number_or_unknown(1), items.len())?;
    items.splice(at..=at, [site.input(2).cloned().unwrap_or(Fact::ABSENT)]);
    Some(())
}

fn insert(site: &Site, items: &mut Vec<Fact>) -> Option<()> {
    let (index, length) = (site.fixed(1).ok()?, items.len() as i64);
    let at = if index < 0 { index.saturating_add(length) } else { index }.clamp(0, length);
    items.insert(at as usize, site.input(2).cloned().unwrap_or(Fact::ABSENT));
    Some(())
}

fn pop(site: &mut Site) -> Inferred {
    let mut items = site.items(0)?.to_vec();
    let member = items.remove(position(&site.number_or_unknown(1), items.len()).ok_or(UNKNOWN_ARGUMENT)?);
    site.set_result(member)?;
    give_changed(site, Fact::list(items))
}

fn repeat(site: &mut Site) -> Inferred {
    let (items, times) = (site.items(0)?, usize::try_from(site.fixed(1)?).unwrap_or(0));
    let length =
        items.len().checked_mul(times).filter(|&length| length <= limits::LIST_MEMBERS).ok_or(UNKNOWN_ARGUMENT)?;
    site.set_result(Fact::list(items.iter().cycle().take(length).cloned().collect()))
}

fn slice(site: &mut Site) -> Inferred {
    let (items, step) = (site.items(0)?, site.fixed_or("step", 1)?);
    let Cut { start, end, .. } = indexing::cut(site, 0)?;
    let span = algebra::slice(&(items.len() as i64).into(), &start, &end, step)?;
    let (start, count) = span.start.fixed().zip(span.count.fixed()).ok_or(UNKNOWN_ARGUMENT)?;
    let taken = (0..count).filter_map(|index| items.get(usize::try_from(start + index * step).ok()?).cloned());
    site.set_result(Fact::list(taken.collect()))
}

fn contains(site: &mut Site) -> Inferred {
    let (items, wanted) = (site.items(0)?, site.required(1)?.number_or_unknown());
    let matches: Vec<_> = items.iter().map(|item| item.number_or_unknown().equals(&wanted)).collect();
    let found =
        if matches.contains(&Some(true)) { Some(true) } else { matches.iter().all(Option::is_some).then_some(false) };
    scalars::truth(site, found)
}
