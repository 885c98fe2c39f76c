//! The functions that an expression may call.

use opscope_ir::{Attribute, AttributeValue};

use super::{
    Result, fault,
    terms::{Operand, TermId, Terms},
    tokens::Token,
};

pub struct Argument<'a> {
    pub keyword: Option<&'a str>,
    pub operand: Operand<'a>,
}

#[derive(Clone, Copy)]
enum Setting {
    /// One size or a list of them, each a whole number or a name.
    Sizes,
    Size,
    /// One axis, a list of them or `None`.
    Axes,
    /// A whole number or `None`.
    Count,
    /// A norm's order, 2 if not given.
    Order,
}

/// A function's name, its operator, how many tensors it takes, and its settings.
type Function = (&'static str, &'static str, usize, &'static [(&'static str, Setting)]);

const FUNCTIONS: &[Function] = &[
    ("clone", "Clone", 1, &[("copy", Setting::Count)]),
    ("dot", "MatMul", 2, &[]),
    ("einsum", "Einsum", 0, &[]),
    ("identity", "Identity", 0, &[("size", Setting::Size)]),
    ("matmul", "MatMul", 2, &[]),
    ("negative", "Negative", 1, &[]),
    ("norm", "Norm", 1, &[("order", Setting::Order), ("axis", Setting::Axes)]),
    ("ones", "Ones", 0, &[("shape", Setting::Sizes)]),
    ("ones_like", "OnesLike", 1, &[]),
    ("power", "Power", 2, &[]),
    ("sum", "Sum", 1, &[("axis", Setting::Axes)]),
    ("tensorinv", "TensorInverse", 1, &[("ind", Setting::Count)]),
    ("transpose", "Transpose", 1, &[("axes", Setting::Axes)]),
    ("zeros_like", "ZerosLike", 1, &[]),
];

pub fn call<'a>(terms: &mut Terms<'a>, function: Token, arguments: Vec<Argument<'a>>) -> Result<TermId> {
    let bare = |name: &str| name.replace('_', "").to_lowercase();
    let Some(&(name, op, count, settings)) = FUNCTIONS.iter().find(|(name, ..)| bare(name) == bare(function.text))
    else {
        let names: Vec<_> = FUNCTIONS.iter().map(|&(name, ..)| name).collect();
        return fault(function.at, format!("`{}` is not one of the functions {}", function.text, names.join(", ")));
    };
    if op == "Einsum" {
        return einsum(terms, function, arguments);
    }
    let mut arguments = arguments.into_iter();
    let mut operands: Vec<_> = arguments.by_ref().take(count).map(|argument| argument.operand).collect();
    if operands.len() < count {
        return fault(function.at, format!("{name} needs {}", ["an operand", "two operands"][count - 1]));
    }
    let mut given = vec![None; settings.len()];
    for (position, Argument { keyword, operand }) in arguments.enumerate() {
        let named =
            |keyword| settings.iter().position(|&(name, _)| name == keyword || (name, keyword) == ("order", "ord"));
        match keyword.map_or(Some(position), named).and_then(|slot| given.get_mut(slot)) {
            Some(slot @ None) => *slot = Some(operand),
            _ => return fault(operand.at, format!("{name} does not take this argument")),
        }
    }
    if count == 2 {
        let (left, right) = (operands.remove(0), operands.remove(0));
        return terms.binary(op, left, right);
    }
    let operands = operands.into_iter().map(|operand| terms.tensor(operand)).collect::<Result<_>>()?;
    let attributes =
        settings.iter().zip(given).map(|(&(name, kind), operand)| setting(name, kind, operand, function.at));
    Ok(terms.apply(op, operands, attributes.filter_map(Result::transpose).collect::<Result<_>>()?))
}

/// `None` leaves a setting out, so that it equals a call without it.
fn setting(name: &str, kind: Setting, operand: Option<Operand>, call_at: usize) -> Result<Option<Attribute>> {
    use AttributeValue as Value;
    let at = operand.as_ref().map_or(call_at, |operand| operand.at);
    let is_size = |value: &Value| matches!(value, Value::Int(0..) | Value::Symbol(_));
    let value = match (kind, operand.map_or(Ok(Value::None), Operand::constant)?) {
        (Setting::Axes | Setting::Count, Value::None) => return Ok(None),
        (Setting::Order, Value::None) => Value::Int(2),
        (Setting::Order, order @ (Value::Int(_) | Value::Float(_) | Value::Text(_) | Value::Symbol(_))) => order,
        (Setting::Axes, Value::Int(axis)) => Value::Ints(vec![axis]),
        (Setting::Axes, value @ Value::Ints(_)) | (Setting::Count, value @ Value::Int(0..)) => value,
        (Setting::Size, size) if is_size(&size) => size,
        (Setting::Sizes, size) if is_size(&size) => crate::attribute_list(vec![size]),
        (Setting::Sizes, Value::Ints(sizes)) if sizes.iter().all(|&size| size >= 0) => Value::Ints(sizes),
        (Setting::Sizes, Value::List(sizes)) if sizes.iter().all(is_size) => Value::List(sizes),
        _ => {
            let wanted = match kind {
                Setting::Sizes => "a list of sizes, such as [3, n]",
                Setting::Size => "a size, such as 3 or n",
                Setting::Axes => "an axis, a list of axes or None",
                Setting::Count => "a whole number",
                Setting::Order => "a number or a name",
            };
            return fault(at, format!("`{name}` must be {wanted}"));
        }
    };
    Ok(Some(Attribute::new(name, value)))
}

fn einsum<'a>(terms: &mut Terms<'a>, function: Token, arguments: Vec<Argument<'a>>) -> Result<TermId> {
    // NumPy's keywords, such as `optimize`, do not change the result.
    let mut operands =
        arguments.into_iter().filter(|argument| argument.keyword.is_none()).map(|argument| argument.operand);
    let first = operands.next();
    let at = first.as_ref().map_or(function.at, |first| first.at);
    let Some(Ok(AttributeValue::Text(text))) = first.map(Operand::constant) else {
        return fault(at, "einsum starts with its subscripts, such as 'ik,kj->ij'");
    };
    let equation: String = String::from_utf8_lossy(&text).split_whitespace().collect();
    let operands: Vec<_> = operands.map(|operand| terms.tensor(operand)).collect::<Result<_>>()?;
    let (inputs, output) = equation.split_once("->").unwrap_or((&equation, ""));
    let wanted = inputs.split(',').count();
    if let Some(stray) =
        inputs.replace(',', "").chars().chain(output.chars()).find(|&c| !c.is_alphabetic() && c != '.' && c.is_ascii())
    {
        return fault(at, format!("{stray:?} cannot be a subscript"));
    }
    if wanted != operands.len() {
        return fault(at, format!("'{equation}' names {wanted} operands, and the call has {}", operands.len()));
    }
    if let Some(index) = output.chars().find(|&index| index != '.' && !inputs.contains(index)) {
        return fault(at, format!("the result's subscript '{index}' is in no operand"));
    }
    Ok(terms.apply("Einsum", operands, vec![Attribute::new("equation", AttributeValue::text(&equation))]))
}
