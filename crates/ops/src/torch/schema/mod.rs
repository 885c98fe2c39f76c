//! PyTorch's operator schemas, such as `aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor`.

mod parse;
mod print;

use opscope_ir::AttributeValue;
pub use parse::SchemaError;

/// Parse one with [`str::parse`]. It prints back as it was written, but for spacing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    /// With its namespace: `aten::add`.
    pub name: String,
    pub overload: String,
    pub arguments: Vec<Argument>,
    /// Whether `...` ends the arguments.
    pub variadic_arguments: bool,
    pub returns: Vec<Return>,
    /// Whether `...` ends the returns.
    pub variadic_returns: bool,
    form: Form,
}

/// How much was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    NameOnly,
    BareReturn,
    ParenthesizedReturns,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: String,
    pub ty: SchemaType,
    pub default: Option<Literal>,
    pub keyword_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Return {
    /// Often empty.
    pub name: String,
    pub ty: SchemaType,
}

/// A base type and what follows it, innermost first: `Tensor(a!)[]?`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaType {
    pub base: Base,
    pub suffixes: Vec<Suffix>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Base {
    /// `Tensor`, a type variable such as `t`, or a dotted class name.
    Named(String),
    /// `Dict(str, t)`, `Future(t)`.
    Generic(String, Vec<SchemaType>),
    Tuple(Vec<SchemaType>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suffix {
    /// With a size, one number may stand for the whole list.
    List(Option<u32>),
    Optional,
    Alias(Alias),
}

/// Which values may share memory: `(a)`, `(a!)`, `(b|a)`, `(a -> *)`, or a bare `!`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alias {
    /// Empty for a bare `!`.
    pub before: Vec<String>,
    pub writes: bool,
    pub after: Option<Vec<String>>,
}

/// A default, as written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Literal {
    /// A number, `True`, `None`, or an identifier such as `Mean`.
    Word(String),
    /// With its quotes and escapes.
    Quoted(String),
    List(Vec<Literal>),
}

impl Schema {
    pub fn returns_tensors(&self) -> bool {
        self.returns.first().is_some_and(|result| result.ty.base_name() == "Tensor")
    }

    pub fn argument(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.name == name)
    }
}

impl Argument {
    /// Whether the caller passes this only to receive a result, as with `out=`.
    pub fn is_out(&self) -> bool {
        self.keyword_only && self.ty.is_written()
    }
}

impl SchemaType {
    /// The name of the innermost type: `Tensor` for `Tensor?[]`.
    pub fn base_name(&self) -> &str {
        match &self.base {
            Base::Named(name) | Base::Generic(name, _) => name,
            Base::Tuple(_) => "",
        }
    }

    /// The outermost alias annotation.
    pub fn alias(&self) -> Option<&Alias> {
        self.suffixes.iter().rev().find_map(|suffix| match suffix {
            Suffix::Alias(alias) => Some(alias),
            _ => None,
        })
    }

    /// Whether the operator changes the value in place.
    pub fn is_written(&self) -> bool {
        self.alias().is_some_and(|alias| alias.writes)
    }

    pub fn is_list(&self) -> bool {
        self.suffixes.iter().any(|suffix| matches!(suffix, Suffix::List(_)))
    }

    pub fn is_optional(&self) -> bool {
        self.suffixes.iter().rfind(|suffix| !matches!(suffix, Suffix::Alias(_))) == Some(&Suffix::Optional)
    }
}

impl Literal {
    pub fn value(&self) -> AttributeValue {
        match self {
            Self::Word(word) => match word.as_str() {
                "None" => AttributeValue::None,
                "True" | "False" => AttributeValue::Bool(word == "True"),
                _ => (word.parse().map(AttributeValue::Int).ok())
                    .or_else(|| word.parse().map(AttributeValue::Float).ok())
                    .unwrap_or_else(|| AttributeValue::Symbol(word.clone())),
            },
            Self::Quoted(text) => AttributeValue::text(&unescape(&text[1..text.len() - 1])),
            Self::List(items) => super::list_attribute(items.iter().map(Self::value).collect()),
        }
    }
}

fn unescape(text: &str) -> String {
    let mut characters = text.chars();
    std::iter::from_fn(|| match characters.next()? {
        '\\' => characters.next().map(|escaped| match escaped {
            'a' => '\x07',
            'b' => '\x08',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            other => other,
        }),
        plain => Some(plain),
    })
    .collect()
}
