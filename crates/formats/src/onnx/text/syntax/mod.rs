//! ONNX's textual syntax: <https://onnx.ai/onnx/repo-docs/Syntax.html>.

mod attributes;
mod cursor;
mod graphs;
mod types;

use cursor::{Cursor, Result};
use opscope_onnx_proto::strings::{FunctionProto, ModelProto, OperatorSetIdProto};

use super::encode;
use crate::onnx::sniff::Kind;

/// Whether the text starts with a header, or with a name and then a signature's arrow.
pub fn recognises(text: &str) -> bool {
    let mut cursor = Cursor::new(text);
    if cursor.eat("<") {
        return !cursor.word().is_empty() && cursor.sees(":");
    }
    let has_arrow = || text.lines().any(|line| line.split('#').next().is_some_and(|code| code.contains("=>")));
    cursor.name().is_ok() && (cursor.sees("(") || cursor.sees("<")) && has_arrow()
}

/// The first word after any comments. Protobuf's text form has the same comments and words.
pub fn first_word(text: &str) -> &str {
    Cursor::new(text).peek_word()
}

/// The binary form of a model, or of a graph or function that stands alone.
pub fn parse(text: &str) -> Result<(Kind, Vec<u8>)> {
    let cursor = &mut Cursor::new(text);
    let has_header = cursor.sees("<");
    let header = Header::parse(cursor)?;
    let mut ahead = *cursor;
    let takes_attributes = ahead.name().is_ok() && ahead.sees("<");
    let parsed = if takes_attributes || (header.model.ir_version.is_none() && header.model.domain.is_some()) {
        (Kind::Function, encode(&graphs::function(cursor, header.into_function())?)?)
    } else if has_header {
        (Kind::Model, encode(&model(cursor, header.model)?)?)
    } else {
        (Kind::Graph, encode(&graphs::graph(cursor)?)?)
    };
    if cursor.at_end() { Ok(parsed) } else { Err(cursor.expected("the end, as the header names no ir_version")) }
}

fn model(cursor: &mut Cursor, mut model: ModelProto) -> Result<ModelProto> {
    model.graph = graphs::graph(cursor)?.into();
    while !cursor.at_end() {
        let header = Header::parse(cursor)?;
        model.functions.push(graphs::function(cursor, header.into_function())?);
    }
    Ok(model)
}

/// The settings in angle brackets before a model or a function.
#[derive(Default)]
struct Header {
    model: ModelProto,
    overload: Option<String>,
}

impl Header {
    fn parse(cursor: &mut Cursor) -> Result<Self> {
        let mut header = Self::default();
        cursor.optional_list("<>", |cursor| header.setting(cursor))?;
        Ok(header)
    }

    fn setting(&mut self, cursor: &mut Cursor) -> Result<()> {
        let (start, model) = (*cursor, &mut self.model);
        let key = cursor.name()?.to_ascii_lowercase();
        cursor.expect(":")?;
        match key.as_str() {
            "ir_version" => model.ir_version = Some(cursor.number("an integer")?),
            "model_version" => model.model_version = Some(cursor.number("an integer")?),
            "producer_name" => model.producer_name = Some(cursor.string()?),
            "producer_version" => model.producer_version = Some(cursor.string()?),
            "domain" => model.domain = Some(cursor.string()?),
            "doc_string" => model.doc_string = Some(cursor.string()?),
            "overload" => self.overload = Some(cursor.string()?),
            "opset_import" => model.opset_import = cursor.list("[]", opset)?,
            "metadata_props" => model.metadata_props = cursor.list("[]", types::entry)?,
            _ => return Err(start.error(&format!("a header has no setting '{key}'"))),
        }
        Ok(())
    }

    fn into_function(self) -> FunctionProto {
        let ModelProto { domain, doc_string, opset_import, metadata_props, .. } = self.model;
        FunctionProto {
            domain,
            doc_string,
            opset_import,
            metadata_props,
            overload: self.overload,
            ..Default::default()
        }
    }
}

fn opset(cursor: &mut Cursor) -> Result<OperatorSetIdProto> {
    let domain = cursor.string()?;
    cursor.expect(":")?;
    Ok(OperatorSetIdProto { domain: Some(domain), version: Some(cursor.number("an opset's version")?) })
}
