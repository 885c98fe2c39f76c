//! Sequences, optional values and strings.

use opscope_ir::{AttributeValue, DType, Dim, TensorType, Type, limits};

use crate::{
    Definition,
    onnx::element_type,
    shapes::{
        Element::Is,
        Fact, Halt, Inferred, Site,
        algebra::{self, Dims, joined},
        element::{BOOL, FLOAT32, INT64, OWN, STRING},
        join_types, position,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "SequenceEmpty" => Definition::other(empty).giving(OWN),
        "SequenceConstruct" => Definition::other(construct).giving(OWN),
        "SequenceInsert" => Definition::other(insert).giving(OWN),
        "SequenceErase" => Definition::other(erase).giving(OWN),
        "SequenceAt" => Definition::other(at).giving(OWN),
        "SequenceLength" => Definition::other(length).giving(INT64),
        "SplitToSequence" => Definition::other(split).giving(OWN),
        "ConcatFromSequence" => Definition::other(concat).giving(OWN),
        "Optional" => Definition::other(optional).giving(OWN),
        "OptionalGetElement" => Definition::other(get_element).giving(OWN),
        "OptionalHasElement" => Definition::other(has_element).giving(BOOL),
        "StringNormalizer" => Definition::other(normalize_strings).giving(STRING),
        "StringSplit" => Definition::other(|site| {
            site.copy_shape(0, 1)?;
            let parts = [site.fresh()];
            site.set_shape(0, &joined(&[site.shape(0)?, &parts]))
        })
        .giving(&[Is(DType::String), Is(DType::Int64)]),
        "TfIdfVectorizer" => Definition::other(|site| {
            let input = site.shape(0)?;
            let last = site.ints("ngram_indexes").and_then(|indexes| indexes.iter().max());
            site.set_shape(
                0,
                &joined(&[&input[..algebra::axis(-1, input.len())?], &[Dim::from(*last.unwrap_or(&-1)) + 1]]),
            )
        })
        .giving(FLOAT32),
        _ => return None,
    })
}

/// The type of the members of the first input.
fn member<'a>(site: &Site<'a, '_>) -> Inferred<&'a Type> {
    match &site.required(0)?.ty {
        Type::Sequence(member) => Ok(member),
        _ => Err(Halt::unknown("the input is not known to be a sequence")),
    }
}

/// The place in a sequence of this length that an optional input names; by default `last`.
fn place(site: &Site, slot: usize, length: usize, last: usize) -> Option<usize> {
    let Some(index) = site.input(slot) else { return Some(last) };
    position(index.number()?, length).or_else(|| (index.number()? == &(last as i64).into()).then_some(last))
}

fn empty(site: &mut Site) -> Inferred {
    let dtype = site.attribute("dtype").map_or(Some(DType::Float32), element_type);
    site.set(0, Fact::sequence(Vec::new(), Type::Tensor(TensorType { dtype, shape: None })));
    Ok(())
}

fn construct(site: &mut Site) -> Inferred {
    let items = (0..site.input_count()).map(|slot| site.required(slot).cloned()).collect::<Inferred<_>>()?;
    site.set(0, Fact::sequence(items, Type::Unknown));
    Ok(())
}

fn insert(site: &mut Site) -> Inferred {
    let (member, items, added) = (member(site)?, site.required(0)?.items(), site.required(1)?);
    let known = items.and_then(|items| Some((items, place(site, 2, items.len(), items.len())?)));
    let fact = match known {
        Some((items, at)) => {
            Fact::sequence([&items[..at], std::slice::from_ref(added), &items[at..]].concat(), Type::Unknown)
        }
        None if items.is_some_and(<[_]>::is_empty) => Fact::sequence(vec![added.clone()], Type::Unknown),
        None => Fact::counted(join_types(member, &added.ty), site.required(0)?.count() + 1),
    };
    site.set(0, fact);
    Ok(())
}

fn erase(site: &mut Site) -> Inferred {
    let (member, input) = (member(site)?, site.required(0)?);
    let known =
        input.items().and_then(|items| Some((items, place(site, 1, items.len(), items.len().checked_sub(1)?)?)));
    let rest =
        |(items, at): (&[Fact], usize)| Fact::sequence([&items[..at], &items[at + 1..]].concat(), member.clone());
    site.set(0, known.map_or_else(|| Fact::counted(member.clone(), input.count() - 1), rest));
    Ok(())
}

fn at(site: &mut Site) -> Inferred {
    let (member, index) = (member(site)?, site.required(1)?.number());
    let item = site.required(0)?.items().and_then(|items| Some(items[position(index?, items.len())?].clone()));
    let fact = item.unwrap_or_else(|| site.symbols.name_unknown(member, "member").into());
    site.set(0, fact);
    Ok(())
}

fn count(site: &mut Site) -> Inferred<Dim> {
    Ok(Some(site.required(0)?.count()).filter(Dim::is_known).unwrap_or_else(|| site.symbols.fresh("members")))
}

fn length(site: &mut Site) -> Inferred {
    site.set_shape(0, &[])?;
    let count = count(site)?;
    site.fill(0, |_| count.clone().into());
    Ok(())
}

fn split(site: &mut Site) -> Inferred {
    let dtype = site.dtype(0);
    site.set(0, Fact::counted(Type::Tensor(TensorType { dtype, shape: None }), Dim::UNKNOWN));
    let input = site.shape(0)?;
    let axis = algebra::axis(site.int("axis").unwrap_or(0), input.len())?;
    let (length, keep) = (&input[axis], site.has(1) || site.int("keepdims") != Some(0));
    let member = |part: Dim| {
        let dims = joined(&[&input[..axis], &[part][..usize::from(keep)], &input[axis + 1..]]);
        Type::Tensor(TensorType { dtype, shape: Some(dims[..].into()) })
    };
    let listed =
        |parts: Dims| Fact::sequence(parts.into_iter().map(|part| member(part).into()).collect(), member(Dim::UNKNOWN));
    let fact = if site.has(1) && !site.shape(1)?.is_empty() {
        let parts = site.integers(1).ok().filter(|parts| parts.iter().all(Dim::is_known));
        let count = site.shape(1)?.iter().product();
        parts.map_or_else(|| Fact::counted(member(Dim::UNKNOWN), count), listed)
    } else {
        let part = if site.has(1) { site.integer(1)? } else { Dim::ONE };
        match length.ceil_div(&part) {
            count if let Some(count) = count.fixed().filter(|&count| count <= limits::FOLLOWED_ELEMENTS as i64) => {
                listed((0..count).map(|i| (length - &part * i).min(&part)).collect())
            }
            count => Fact::counted(member(if length.modulo(&part) == Dim::ZERO { part } else { Dim::UNKNOWN }), count),
        }
    };
    site.set(0, fact);
    Ok(())
}

fn concat(site: &mut Site) -> Inferred {
    let (member, along) = (member(site)?, site.required_int("axis")?);
    site.set_dtype(0, member.dtype());
    let mut dims = Dims::from(member.shape().ok_or(Halt::unknown("the rank of the sequence's members is unknown"))?);
    let shapes = site
        .required(0)?
        .items()
        .and_then(|items| items.iter().map(|item| item.ty.shape()).collect::<Option<Vec<_>>>());
    if site.flag("new_axis") {
        dims.insert(algebra::axis(along, dims.len() + 1)?, count(site)?);
    } else if let Some(shapes) = shapes {
        dims = algebra::concat(&shapes, along)?;
    } else {
        let axis = algebra::axis(along, dims.len())?;
        dims[axis] = if dims[axis].is_known() { &dims[axis] * count(site)? } else { Dim::UNKNOWN };
    }
    let named: Dims =
        dims.into_iter().map(|dim| if dim.is_known() { dim } else { site.symbols.fresh("joined") }).collect();
    site.set_shape(0, &named)
}

fn optional(site: &mut Site) -> Inferred {
    let inner = match (site.input(0), site.attribute("type")) {
        (None, Some(AttributeValue::Type(ty))) => ty,
        _ => &site.required(0)?.ty,
    };
    site.set(0, Type::Optional(inner.clone().into()));
    Ok(())
}

fn get_element(site: &mut Site) -> Inferred {
    let input = site.required(0)?;
    site.set(0, if let Type::Optional(inner) = &input.ty { Type::clone(inner).into() } else { input.clone() });
    Ok(())
}

fn has_element(site: &mut Site) -> Inferred {
    site.set_shape(0, &[])?;
    let input = site.input(0);
    if !input.is_some_and(|input| matches!(input.ty, Type::Optional(_) | Type::Unknown)) {
        site.fill(0, |_| Some(input.is_some()).into());
    }
    Ok(())
}

fn normalize_strings(site: &mut Site) -> Inferred {
    let mut dims = Dims::from(site.shape(0)?);
    if let (Some(last), Some(_)) = (dims.last_mut(), site.attribute("stopwords")) {
        *last = site.symbols.fresh("words");
    }
    site.set_shape(0, &dims)
}
