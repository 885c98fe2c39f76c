//! From ONNX's binary form to a model.

mod attributes;
pub(super) mod external;
mod functions;
mod graph;
mod notes;
mod tensors;
pub(super) mod types;

use std::{cell::Cell, collections::BTreeMap, sync::Arc};

use buffa::{DecodeContext, DecodeError, LazyMessageView, LazyRepeatedView};
use opscope_ir::{Attributes, GraphId, Metadata, Opset, Source, Stored, Type, limits};
use opscope_onnx_proto::{ModelProtoLazyView, OperatorSetIdProtoLazyView};
use rustc_hash::FxHashMap;

use super::{
    builder::{ModelBuilder, opset},
    sniff::{Kind, sniff},
};
use crate::{Input, Loaded, ReadError, ReadOptions};

type Result<T> = std::result::Result<T, ReadError>;

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded> {
    read_message(input, sniff(input).unwrap_or(Kind::Model), options)
}

pub fn read_message(input: &Input, kind: Kind, options: &ReadOptions) -> Result<Loaded> {
    let mut reader = Reader::new(input, options);
    match kind {
        Kind::Model => reader.whole_model()?,
        Kind::Graph => reader.bare_graph()?,
        Kind::Function => reader.bare_function()?,
        Kind::Tensor => return Err(tensors::refuse_bare(input.bytes())),
    }
    reader.builder.diagnostics.extend(reader.external.faults(&reader.builder.model));
    let companions = reader.external.into_files();
    let stored = Stored { message: input.content(), companions, lent: reader.lent };
    reader.builder.model.stored = Some(Arc::new(stored));
    Ok(reader.builder.finish())
}

struct Reader<'a> {
    input: &'a Input,
    options: &'a ReadOptions,
    builder: ModelBuilder<'a>,
    modules: notes::Modules<'a>,
    external: external::ExternalFiles<'a>,
    lent: BTreeMap<String, Source>,
    // Large models repeat a few types and attributes, so each is decoded once.
    types: FxHashMap<&'a [u8], Type>,
    attributes: FxHashMap<&'a [u8], Attributes>,
    attribute_names: FxHashMap<&'a [u8], Arc<str>>,
}

impl<'a> Reader<'a> {
    fn new(input: &'a Input, options: &'a ReadOptions) -> Self {
        Self {
            input,
            options,
            builder: ModelBuilder::new("onnx"),
            modules: Default::default(),
            external: external::ExternalFiles::new(input),
            lent: BTreeMap::new(),
            types: Default::default(),
            attributes: Default::default(),
            attribute_names: Default::default(),
        }
    }

    fn whole_model(&mut self) -> Result<()> {
        let proto: ModelProtoLazyView = decode(self.input.bytes()).map_err(|error| match error {
            DecodeError::UnexpectedEof => ReadError::truncated("this ONNX model"),
            other => other.into(),
        })?;
        self.builder.model.metadata = metadata(&proto)?;
        if proto.graph.is_unset() {
            return Err(ReadError::new("this ONNX model has no graph")
                .with_hint("the file may be truncated, or its export may have failed; make it again"));
        }
        self.builder.check_ir_version(proto.ir_version.unwrap_or_default());
        if proto.opset_import.is_empty() {
            // Opsets came with IR version 3.
            self.builder.assume_opset(proto.ir_version.is_some_and(|version| version < 3).then_some(1));
        }
        self.builder.operators.import(&self.builder.model.metadata.opsets);
        let functions = self.declare_functions(proto.functions.raw_elements())?;
        self.graph(GraphId::MAIN, proto.graph.fragments())?;
        functions.iter().try_for_each(|(id, function)| self.define_function(*id, function))
    }

    fn bare_graph(&mut self) -> Result<()> {
        self.builder.assume_opset(None);
        self.builder.operators.import(&self.builder.model.metadata.opsets);
        self.graph(GraphId::MAIN, &[self.input.bytes()])
    }
}

fn metadata(proto: &ModelProtoLazyView) -> Result<Metadata> {
    let version = proto.model_version.filter(|&version| version != 0).map(|version| version.to_string());
    let own = [("domain", text(proto.domain)), ("version", version.unwrap_or_default())];
    let mut properties: Vec<_> =
        own.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key.to_owned(), value)).collect();
    properties.extend(notes::properties(&proto.metadata_props)?);
    Ok(Metadata {
        format: "onnx".to_owned(),
        format_version: proto.ir_version.map(|version| version.to_string()).unwrap_or_default(),
        producer: format!("{} {}", text(proto.producer_name), text(proto.producer_version)).trim().to_owned(),
        description: text(proto.doc_string),
        opsets: opsets(&proto.opset_import)?,
        properties,
        ..Metadata::default()
    })
}

fn opsets(imports: &LazyRepeatedView<OperatorSetIdProtoLazyView>) -> Result<Vec<Opset>> {
    imports.iter().map(|import| Ok(import.map(|import| opset(import.domain, import.version.unwrap_or(1)))?)).collect()
}

pub(super) fn decode<'a, V: LazyMessageView<'a>>(message: &'a [u8]) -> std::result::Result<V, DecodeError> {
    with_limits(|context| V::decode_lazy_with_ctx(message, context))
}

/// Decodes a field that may be stored in pieces, which protobuf merges.
fn decode_merged<'a, V: LazyMessageView<'a> + Default>(pieces: &[&'a [u8]]) -> Result<V> {
    let mut view = V::default();
    pieces.iter().try_for_each(|piece| with_limits(|context| view.merge_lazy(piece, context)))?;
    Ok(view)
}

/// buffa's default budgets refuse large graphs. A view takes memory in proportion to its bytes, so it needs none.
fn with_limits<T>(decode: impl FnOnce(DecodeContext) -> T) -> T {
    decode(DecodeContext::new(limits::NESTING as u32, &Cell::new(usize::MAX)))
}

pub(super) fn text<'a>(bytes: impl Into<Option<&'a [u8]>>) -> String {
    let bytes = bytes.into().unwrap_or_default();
    // The strict check is much the faster, and nearly always enough.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned)
}

impl From<DecodeError> for ReadError {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::RecursionLimitExceeded => Self::too_deep("types"),
            _ => Self::new(format!("this ONNX model is damaged: {error}"))
                .with_hint("fetch or export it again; a transfer in text mode, for one, corrupts binary files"),
        }
    }
}
