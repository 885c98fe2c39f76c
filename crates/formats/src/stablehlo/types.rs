//! Types from their text.

use std::sync::Arc;

use opscope_ir::{DType, Dim, Granularity, Quantization, Tensor, TensorType, Type, limits};
use rustc_hash::FxHashMap;

/// A program has few different types, and spells them out at every operation.
pub struct Types<'a> {
    aliases: &'a FxHashMap<&'a str, &'a str>,
    known: FxHashMap<&'a str, Typed>,
}

#[derive(Clone, Default)]
pub struct Typed {
    pub ty: Type,
    pub quantization: Option<Arc<Quantization>>,
}

impl<'a> Types<'a> {
    pub fn new(aliases: &'a FxHashMap<&'a str, &'a str>) -> Self {
        Self { aliases, known: FxHashMap::default() }
    }

    pub fn of(&mut self, text: &'a str) -> Typed {
        if !self.known.contains_key(text) {
            let typed = self.parse(&text.split_ascii_whitespace().collect::<String>(), 0);
            self.known.insert(text, typed);
        }
        self.known[text].clone()
    }

    /// `text` has no spaces.
    fn parse(&self, text: &str, depth: usize) -> Typed {
        let plain = |ty| Typed { ty, quantization: None };
        let (name, content) = text.strip_suffix('>').and_then(|open| open.split_once('<')).unwrap_or((text, ""));
        match name {
            _ if text.is_empty() || depth > limits::INFERRED_NESTING => Typed::default(),
            _ if let Some(real) = text.strip_prefix('!').and_then(|alias| self.aliases.get(alias)) => {
                self.parse(&real.split_ascii_whitespace().collect::<String>(), depth + 1)
            }
            "tensor" | "memref" | "vector" => self.shaped(content, depth),
            "!torch.vtensor" if let Some((lengths, element)) = content.split_once("],") => {
                let lengths: String =
                    lengths.split(['[', ',']).filter(|it| !it.is_empty()).flat_map(|it| [it, "x"]).collect();
                self.shaped(&format!("{lengths}{element}"), depth)
            }
            "tuple" => plain(Type::Tuple(members(content).map(|member| self.parse(member, depth + 1).ty).collect())),
            "!quant.uniform" => {
                let code = element_type(content.split([':', '<']).next().unwrap_or_default());
                Typed { ty: code.map_or(Type::Unknown, Type::Scalar), quantization: Some(Arc::new(uniform(content))) }
            }
            _ => plain(element_type(text).map_or_else(|| Type::Opaque(text.into()), Type::Scalar)),
        }
    }

    /// `2x?xf32`, perhaps with an encoding after a comma.
    fn shaped(&self, content: &str, depth: usize) -> Typed {
        let (mut rest, mut lengths) = (members(content).next().unwrap_or_default(), Some(Vec::new()));
        while let Some((length, after)) = rest.split_once('x') {
            match (length, length.parse::<u64>().ok().and_then(|it| i64::try_from(it).ok()), &mut lengths) {
                ("*", ..) => lengths = None,
                ("?", _, Some(lengths)) => lengths.push(Dim::UNKNOWN),
                (_, Some(length), Some(lengths)) => lengths.push(length.into()),
                _ => break,
            }
            rest = after;
        }
        let element = self.parse(rest, depth + 1);
        Typed { ty: Type::Tensor(TensorType { dtype: element.ty.dtype(), shape: lengths.map(Into::into) }), ..element }
    }
}

/// What the commas outside all brackets separate.
fn members(content: &str) -> impl Iterator<Item = &str> {
    let mut open = 0;
    let is_separator = move |letter| {
        open += i32::from(matches!(letter, '<' | '{')) - i32::from(matches!(letter, '>' | '}'));
        letter == ',' && open == 0
    };
    content.split(is_separator).filter(|member| !member.is_empty())
}

fn element_type(name: &str) -> Option<DType> {
    let name = match name {
        "i1" => "bool".to_owned(),
        "index" => "int64".to_owned(),
        "complex<f32>" => "complex64".to_owned(),
        "complex<f64>" => "complex128".to_owned(),
        _ if let Some((float, format)) = name.split_once('E') => format!("float{}_e{format}", float.strip_prefix('f')?),
        _ => name.replace("ui", "u").replace("si", "i"),
    };
    DType::from_spelling(&name)
}

/// `i8:f32,0.5:-3`, or `i8<-127:127>:f32:1,{0.5:-3,0.25}` for an axis.
fn uniform(content: &str) -> Quantization {
    let parsed = || {
        let (head, list) = content.split_once(',')?;
        let axis = head.rsplit(':').next()?.parse().ok();
        let pair = |entry: &str| {
            let (scale, zero_point) = entry.split_once(':').unwrap_or((entry, "0"));
            Some((scale.parse::<f32>().ok()?, zero_point.parse::<i64>().ok()?))
        };
        let (scales, zeros): (Vec<_>, Vec<_>) =
            list.trim_matches(['{', '}']).split(',').map(pair).collect::<Option<_>>()?;
        let dims = vec![scales.len() as u64];
        let (scales, zeros) =
            (Arc::new(Tensor::from_f32s(dims.clone(), &scales)), Arc::new(Tensor::from_i64s(dims, &zeros)));
        let granularity = axis.map_or(Granularity::Tensor, Granularity::Axis);
        (!head.contains('{')).then(|| Quantization::affine(scales, Some(zeros), granularity))
    };
    parsed().unwrap_or_else(|| Quantization::unknown("its scales are not given for the whole or along one axis"))
}
