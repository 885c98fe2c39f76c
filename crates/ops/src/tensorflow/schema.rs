//! The arguments and defaults of TensorFlow's operators. `scripts/generate_tensorflow_table.py` writes their table.

use std::sync::LazyLock;

use opscope_ir::{AttributeValue, DType, TensorType, Type};

/// Each operator's name with the rest of its row, sorted.
static ROWS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    include_str!("operators.tsv").lines().map(|line| line.split_once('\t').unwrap_or((line, ""))).collect()
});

/// The members of `DataType` from 1 on, as Python names them.
const DATA_TYPES: &str = "float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 \
    bfloat16 qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64 float8_e5m2 float8_e4m3fn \
    float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz int4 uint4 int2 uint2 float4_e2m1fn";

static TYPES: LazyLock<Vec<(&str, Option<DType>)>> =
    LazyLock::new(|| DATA_TYPES.split(' ').map(|name| (name, dtype_named(name))).collect());

/// A reference to a variable has its type's code plus this.
const REFERENCE: i64 = 100;

/// A member of TensorFlow's `DataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataType(pub i64);

impl DataType {
    pub fn named(name: &str) -> Option<Self> {
        (1..).zip(&*TYPES).find(|(_, (own, _))| *own == name).map(|(code, _)| Self(code))
    }

    fn row(self) -> Option<(&'static str, Option<DType>)> {
        TYPES.get(usize::try_from(self.0 % REFERENCE - 1).ok()?).copied()
    }

    pub fn name(self) -> &'static str {
        self.row().map_or("invalid", |row| row.0)
    }

    /// That of a quantized type is the type of its codes.
    pub fn dtype(self) -> Option<DType> {
        self.row()?.1
    }

    pub fn is_quantized(self) -> bool {
        self.name().starts_with('q')
    }

    /// A value of this type, whose shape is unknown.
    pub fn ty(self) -> Type {
        match self.row() {
            Some((handle @ ("resource" | "variant"), _)) => Type::Opaque(handle.into()),
            _ => Type::Tensor(TensorType { dtype: self.dtype(), shape: None }),
        }
    }
}

pub fn dtype_named(name: &str) -> Option<DType> {
    DType::from_name(name.trim_start_matches('q'))
}

#[derive(Default)]
pub struct Schema {
    pub is_known: bool,
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    defaults: &'static str,
}

pub struct Argument {
    pub name: &'static str,
    pub typed: Typed,
    /// The attribute that says how many tensors it stands for.
    pub counted_by: Option<&'static str>,
}

/// Where an argument's type comes from.
#[derive(Clone, Copy)]
pub enum Typed {
    Fixed(DataType),
    By(&'static str),
    /// It stands for one tensor of each type in this attribute.
    ByList(&'static str),
}

impl Schema {
    pub fn of(operator: &str) -> Option<Self> {
        let mut fields = row(operator)?.split('\t');
        let mut arguments = || fields.next().unwrap_or_default().split_whitespace().map(Argument::parse).collect();
        Some(Self { is_known: true, inputs: arguments(), outputs: arguments(), defaults: defaults_of(operator) })
    }

    pub fn default_type(&self, attribute: &str) -> Option<DataType> {
        written(self.defaults, attribute)?.strip_prefix('t')?.parse().ok().map(DataType)
    }

    /// Whether an attribute only repeats the type or the number of some inputs.
    pub fn is_implied(&self, attribute: &str) -> bool {
        self.inputs.iter().any(|input| {
            input.counted_by == Some(attribute)
                || matches!(input.typed, Typed::By(name) | Typed::ByList(name) if name == attribute)
        })
    }
}

impl Argument {
    fn parse(word: &'static str) -> Self {
        let mut parts = word.split(':');
        let (name, ty) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let typed = match (ty.parse(), ty.strip_prefix('[')) {
            (Ok(code), _) => Typed::Fixed(DataType(code)),
            (_, Some(list)) => Typed::ByList(list.trim_end_matches(']')),
            _ => Typed::By(ty),
        };
        Self { name, typed, counted_by: parts.next() }
    }

    pub fn is_list(&self) -> bool {
        self.counted_by.is_some() || matches!(self.typed, Typed::ByList(_))
    }
}

fn row(operator: &str) -> Option<&'static str> {
    Some(ROWS[ROWS.binary_search_by_key(&operator, |row| row.0).ok()?].1)
}

pub fn exists(operator: &str) -> bool {
    row(operator).is_some()
}

fn defaults_of(operator: &str) -> &'static str {
    row(operator).and_then(|row| row.split('\t').nth(2)).unwrap_or_default()
}

fn written(defaults: &'static str, attribute: &str) -> Option<&'static str> {
    defaults.split(' ').find_map(|word| word.strip_prefix(attribute)?.strip_prefix('='))
}

pub fn default(operator: &str, attribute: &str) -> Option<AttributeValue> {
    value(written(defaults_of(operator), attribute)?)
}

pub fn defaults(operator: &str) -> impl Iterator<Item = (&'static str, AttributeValue)> {
    let pairs = defaults_of(operator).split(' ').filter_map(|word| word.split_once('='));
    pairs.filter_map(|(name, text)| Some((name, value(text)?)))
}

fn value(written: &str) -> Option<AttributeValue> {
    Some(match written.split_at_checked(1)? {
        ("i", number) => AttributeValue::Int(number.parse().ok()?),
        ("b", flag) => AttributeValue::Bool(flag == "1"),
        ("f", number) => AttributeValue::Float(number.parse::<f32>().ok()?.into()),
        ("t", code) => AttributeValue::Symbol(DataType(code.parse().ok()?).name().to_owned()),
        ("l", numbers) => AttributeValue::Ints(numbers.split(',').filter_map(|it| it.parse().ok()).collect()),
        (_, text) => AttributeValue::text(text),
    })
}
