//! What a model declares about itself: its inputs, outputs and metadata.

use opscope_ir::{DType, Dim, Metadata, Notes, TensorType, Type};

use super::{
    IS_UPDATABLE, VERSION, add_note,
    message::{Message, Result},
};

const FUNCTIONS: u32 = 20;
const DEFAULT_FUNCTION: u32 = 21;
/// The fields of both images and arrays that make their shapes flexible.
const ENUMERATED: u32 = 21;
const RANGES: u32 = 31;
const SHAPES_SHOWN: usize = 16;

pub const IMAGE_NOTE: &str = "image";

pub struct Feature {
    pub name: String,
    /// An image is a batch of one, with its channels first.
    pub ty: Type,
    pub notes: Option<Box<Notes>>,
}

pub struct Interface {
    /// With the states.
    pub inputs: Vec<Feature>,
    pub outputs: Vec<Feature>,
    /// The names of a classifier's outputs.
    pub label: String,
    pub probabilities: String,
}

impl Interface {
    pub fn new(description: Message, function: Option<&str>) -> Result<Self> {
        let function = function.map_or_else(|| default_function(description), str::to_owned);
        let own = description.children(FUNCTIONS).flatten().find(|own| own.text(1) == function);
        let (message, [inputs, states, outputs, label, probabilities]) =
            own.map_or((description, [1, 13, 10, 11, 12]), |own| (own, [2, 6, 3, 4, 5]));
        let list = |number| message.children(number).map(|feature| Feature::new(feature?));
        Ok(Self {
            inputs: list(inputs).chain(list(states)).collect::<Result<_>>()?,
            outputs: list(outputs).collect::<Result<_>>()?,
            label: message.text(label).into(),
            probabilities: message.text(probabilities).into(),
        })
    }

    pub fn is_flexible(&self) -> bool {
        !self.inputs.iter().filter_map(|input| input.ty.shape()).flatten().all(Dim::is_known)
    }
}

pub fn default_function(description: Message) -> String {
    Some(description.text(DEFAULT_FUNCTION)).filter(|name| !name.is_empty()).map_or("main".to_owned(), String::from)
}

impl Feature {
    fn new(stored: Message) -> Result<Self> {
        let (ty, mut notes) = (stored.child(3)?, None::<Box<Notes>>);
        if !stored.text(2).is_empty() {
            notes.get_or_insert_default().doc = stored.text(2).into();
        }
        if ty.int(1000) != 0 {
            add_note(&mut notes, "optional", "may be left out");
        }
        let kind = ty.fields().find(|field| field.number <= 8).map_or(0, |field| field.number);
        let detail = ty.child(kind)?;
        let key = || if detail.bytes(1).is_some() { DType::Int64 } else { DType::String };
        let ty = match kind {
            1 => Type::Scalar(DType::Int64),
            2 => Type::Scalar(DType::Float64),
            3 => Type::Scalar(DType::String),
            4 => image(detail, &mut notes)?,
            5 => array(detail, &mut notes)?,
            6 => Type::Map(key(), Type::Scalar(DType::Float64).into()),
            7 => Type::Sequence(Type::Scalar(key()).into()),
            8 => {
                add_note(&mut notes, "state", "keeps its value between runs");
                array(detail.child(1)?, &mut notes)?
            }
            _ => Type::Unknown,
        };
        Ok(Self { name: stored.text(1).into(), ty, notes })
    }

    pub fn is_image(&self) -> bool {
        self.notes.as_ref().is_some_and(|notes| notes.properties.iter().any(|(key, _)| key == IMAGE_NOTE))
    }
}

fn image(stored: Message, notes: &mut Option<Box<Notes>>) -> Result<Type> {
    let (colours, channels) = match stored.int(3) {
        10 => ("grayscale", 1.into()),
        20 => ("RGB", 3.into()),
        30 => ("BGR", 3.into()),
        40 => ("grayscale, float16", Dim::ONE),
        _ => ("of unknown colours", Dim::UNKNOWN),
    };
    notes.get_or_insert_default().properties.push((IMAGE_NOTE.into(), colours.into()));
    add_note(notes, "colours", colours);
    let size = |size: Message| vec![size.int(2), size.int(1)];
    let sizes = stored.child(ENUMERATED)?.children(1).map(|it| it.map(size)).collect::<Result<Vec<_>>>()?;
    let ranges = stored.optional(RANGES)?.map(|ranges| Result::Ok(vec![ranges.child(2)?, ranges.child(1)?]));
    let lengths = lengths(size(stored), &sizes, &ranges.transpose()?.unwrap_or_default(), notes);
    Ok(Type::tensor(DType::Float32, [Dim::ONE, channels].into_iter().chain(lengths)))
}

fn array(stored: Message, notes: &mut Option<Box<Notes>>) -> Result<Type> {
    let dtype = match stored.int(2) {
        0x10010 => Some(DType::Float16),
        0x10020 => Some(DType::Float32),
        0x10040 => Some(DType::Float64),
        0x20008 => Some(DType::Int8),
        0x20020 => Some(DType::Int32),
        _ => None,
    };
    let shapes = stored.child(ENUMERATED)?.children(1).map(|shape| Ok(shape?.ints(1).collect()));
    let ranges = stored.child(RANGES)?.children(1).collect::<Result<Vec<_>>>()?;
    let lengths = lengths(stored.ints(1).collect(), &shapes.collect::<Result<Vec<_>>>()?, &ranges, notes);
    Ok(Type::Tensor(TensorType { dtype, shape: (!lengths.is_empty()).then(|| lengths.into()) }))
}

/// A length that may vary is unknown, which inference turns into a named dimension.
fn lengths(usual: Vec<i64>, shapes: &[Vec<i64>], ranges: &[Message], notes: &mut Option<Box<Notes>>) -> Vec<Dim> {
    let fixed_if = |is_fixed: bool, length: i64| if is_fixed && length > 0 { length.into() } else { Dim::UNKNOWN };
    let (lengths, allowed): (Vec<_>, _) = if let Some(first) = shapes.first() {
        let length = |(axis, &own): (usize, &i64)| fixed_if(shapes.iter().all(|it| it.get(axis) == Some(&own)), own);
        let has_one_rank = shapes.iter().all(|shape| shape.len() == first.len());
        let mut listed: Vec<_> = shapes.iter().take(SHAPES_SHOWN).map(|shape| format!("{shape:?}")).collect();
        listed.extend((shapes.len() > SHAPES_SHOWN).then(|| format!("and {} more", shapes.len() - SHAPES_SHOWN)));
        (first.iter().enumerate().filter(|_| has_one_rank).map(length).collect(), listed.join(", "))
    } else if !ranges.is_empty() {
        let spell = |range: &Message| match (range.int(1), range.int(2)) {
            (least, ..0) => format!("{least} or more"),
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        };
        let lengths = ranges.iter().map(|range| fixed_if(range.int(1) == range.int(2), range.int(1)));
        (lengths.collect(), format!("[{}]", ranges.iter().map(spell).collect::<Vec<_>>().join(", ")))
    } else {
        return usual.into_iter().map(|length| fixed_if(true, length)).collect();
    };
    if lengths.is_empty() || !lengths.iter().all(Dim::is_known) {
        add_note(notes, "allowed shapes", allowed);
        if !usual.is_empty() {
            add_note(notes, "default shape", format!("{usual:?}"));
        }
    }
    lengths
}

pub fn describe(metadata: &mut Metadata, specification: Message, description: Message, kind: &str) -> Result<()> {
    let stored = description.child(100)?;
    metadata.format_version = specification.int(VERSION).to_string();
    metadata.description = stored.text(1).into();
    metadata.properties.push(("kind".to_owned(), kind.to_owned()));
    for (number, key) in [(2, "version"), (3, "author"), (4, "license")] {
        metadata.properties.extend(stored.texts(number).filter(|it| !it.is_empty()).map(|it| (key.into(), it.into())));
    }
    if specification.int(IS_UPDATABLE) != 0 {
        metadata.properties.push(("updatable".to_owned(), "true".to_owned()));
    }
    let own = stored.children(100).map(|entry| entry.map(|entry| (entry.text(1).into(), entry.text(2).into())));
    let mut own = own.collect::<Result<Vec<(String, String)>>>()?;
    own.sort();
    let version =
        own.iter().find(|(key, _)| key == "com.github.apple.coremltools.version" || key == "coremltoolsVersion");
    metadata.producer = version.map(|(_, version)| format!("coremltools {version}")).unwrap_or_default();
    metadata.properties.extend(own);
    Ok(())
}
