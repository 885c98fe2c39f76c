//! The file's list of operators, to which nodes refer by position.

use opscope_ir::{Attribute, OpId, Subject};
use opscope_ops::tflite::{self, Builtin};

use super::{Reader, at, schema};
use crate::flatbuffer::Result;

pub struct Codes<'a> {
    stored: Vec<schema::OperatorCode<'a>>,
    /// Filled as they are used, so that an entry has only its own.
    known: Vec<Option<Code>>,
}

#[derive(Clone, Copy)]
pub struct Code {
    pub op: OpId,
    /// The least version of the kernel that runs it. It follows from types and options, so it makes no other operator.
    pub version: i32,
    /// `None` for a custom operator.
    pub builtin: Option<&'static Builtin>,
}

impl<'a> Codes<'a> {
    pub fn new(root: schema::Model<'a>) -> Result<Self> {
        let stored = root.operator_codes()?;
        Ok(Self { known: vec![None; stored.len()], stored })
    }
}

impl Reader<'_> {
    pub(super) fn code(&mut self, index: u32) -> Result<Code> {
        if let Some(known) = at(&self.codes.known, index).flatten() {
            return Ok(known);
        }
        let lacking = || format!("a node applies operator {index} of a list of {}", self.codes.stored.len());
        let stored = at(&self.codes.stored, index).ok_or_else(|| self.file.damaged(&lacking()))?;
        // The older field holds one byte. Files have either, or both.
        let number = stored.builtin_code()?.max((stored.deprecated_builtin_code()? as i8).into());
        let (name, builtin) =
            (stored.custom_code()?, usize::try_from(number).ok().and_then(|at| tflite::builtins().get(at)));
        let is_custom =
            builtin.is_some_and(|builtin| matches!(builtin.name, "CUSTOM" | "DELEGATE")) && !name.is_empty();
        let operator = match builtin {
            _ if is_custom => tflite::custom(&name),
            Some(builtin) => tflite::builtin(builtin.name),
            None => {
                self.warn(Subject::Model, format!("the built-in operator {number} is newer than opscope's tables"));
                tflite::builtin(&format!("BUILTIN_{number}"))
            }
        };
        let (version, builtin) = (stored.version()?.unwrap_or(1), builtin.filter(|_| !is_custom));
        let code = Code { op: self.model.intern(operator), version, builtin };
        self.codes.known[index as usize] = Some(code);
        Ok(code)
    }

    pub(super) fn operator_with(&mut self, code: Code, attributes: &[Attribute]) -> OpId {
        tflite::with_kernel(&self.model[code.op], attributes).map_or(code.op, |operator| self.model.intern(operator))
    }
}
