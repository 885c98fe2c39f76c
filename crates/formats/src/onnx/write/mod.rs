//! Writing an ONNX model back. The stored message is copied and patched, so fields that opscope does not know survive.

mod companions;
mod draft;
mod part;
mod patch;
mod rewrite;
mod tensors;
mod types;

use std::io::{self, Write};

use buffa::{DecodeError, Message};
pub use companions::{Companion, Destination};
use draft::Draft;
use opscope_ir::{DataError, GraphId, Model, Source, Stored, Type, ValueId};
use opscope_onnx_proto::{ModelProto, OperatorSetIdProto};
pub use part::Part;
use rewrite::Rewriter;
use tensors::Pack;

use super::{
    numbers::model,
    sniff::{Kind, sniff},
};
use crate::Input;

/// The IR version that a bare graph is given: the first with every kind of metadata that a graph may hold.
const WRAPPER_IR_VERSION: i64 = 10;

pub struct WriteOptions<'a> {
    /// The file that the model will be saved as. Without one, it gets no companions.
    pub destination: Option<&'a Destination>,
    /// Types to record for the values of the main graph and its bodies.
    pub types: Option<&'a dyn Fn(ValueId) -> &'a Type>,
    /// What to keep, if not everything.
    pub part: Option<&'a Part>,
    /// What the model has become, with the same ids.
    pub edited: Option<&'a Model>,
    /// Above this size, weights move to a companion.
    pub largest_message: u64,
}

impl Default for WriteOptions<'_> {
    fn default() -> Self {
        Self {
            destination: None,
            types: None,
            part: None,
            edited: None,
            largest_message: buffa::MAX_MESSAGE_BYTES.into(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("only a model that was read from ONNX can be written as ONNX")]
    NotOnnx,
    #[error("a function without a model around it cannot be cut or edited")]
    BareFunction,
    #[error("the model has graphs for training, which an edit would leave behind")]
    Training,
    #[error("the model is over 2 GiB, which protobuf cannot load as one file")]
    TooLarge,
    #[error("{0} holds the model's weights")]
    WouldDestroy(String),
    #[error(transparent)]
    Data(#[from] DataError),
    #[error("the model is damaged: {0}")]
    Damaged(#[from] DecodeError),
}

type Result<T> = std::result::Result<T, WriteError>;

/// An ONNX file, ready to be written, and the weight files to write first.
pub struct OnnxFile {
    message: Draft,
    pub companions: Vec<Companion>,
}

impl OnnxFile {
    pub fn new<'a>(model: &'a Model, options: &WriteOptions<'a>) -> Result<Self> {
        let stored = model.stored.as_deref().ok_or(WriteError::NotOnnx)?;
        let message = encode(model, stored, options, None)?;
        let fits = |message: &Draft| message.size() <= options.largest_message;
        let Some(destination) = options.destination else {
            return fits(&message).then_some(Self { message, companions: Vec::new() }).ok_or(WriteError::TooLarge);
        };
        destination.protect(stored, &destination.name)?;
        let drops_weights = options.part.is_some_and(|part| part.weights.len() < model.main().weights.len());
        if fits(&message)
            && !drops_weights
            && let Some(companions) = destination.copies(stored)?
        {
            return Ok(Self { message, companions });
        }
        let mut pack = Pack::new(stored, &destination.name, !fits(&message));
        let message = encode(model, stored, options, Some(&mut pack))?;
        let companions: Vec<_> = pack.into_companion().into_iter().collect();
        if drops_weights {
            companions.iter().try_for_each(|companion| destination.protect(stored, &companion.name))?;
        }
        fits(&message).then_some(Self { message, companions }).ok_or(WriteError::TooLarge)
    }

    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        self.message.write_to(out)
    }
}

fn encode<'a>(model: &'a Model, stored: &Stored, options: &WriteOptions<'a>, pack: Option<&mut Pack>) -> Result<Draft> {
    let original = stored.message.map().map_or_else(|| stored.message.read(), Ok)?;
    let WriteOptions { types, part, edited, .. } = *options;
    let mut rewriter = Rewriter { model, original: &original, lent: &stored.lent, types, part, edited, pack };
    match sniff(&Input::new(Source::Memory(original.clone()))) {
        Some(Kind::Graph) => Ok(wrap(model, rewriter.graph(&[&original], GraphId::MAIN)?)),
        Some(Kind::Function) if part.is_some() || edited.is_some() => Err(WriteError::BareFunction),
        Some(Kind::Function) => rewriter.function(&original, GraphId::MAIN),
        _ => rewriter.model(&original),
    }
}

/// Other tools load only whole models.
fn wrap(model: &Model, graph: Draft) -> Draft {
    let import = |opset: &opscope_ir::Opset| OperatorSetIdProto {
        domain: Some(opset.domain.clone().into()),
        version: Some(opset.version),
    };
    let opset_import = model.metadata.opsets.iter().map(import).collect();
    let header = ModelProto { ir_version: Some(WRAPPER_IR_VERSION), opset_import, ..Default::default() };
    let mut draft = Draft::from(header.encode_to_vec());
    draft.push_message(model::GRAPH, graph);
    draft
}
