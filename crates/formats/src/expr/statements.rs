//! Parsing a text: declarations, bindings and outputs.

use opscope_ir::{AttributeValue, DType, Dim, TensorType, limits::DECLARED_TOGETHER};
use rustc_hash::FxHashMap;

use super::{
    Result,
    expression::{Bindings, Parser},
    fault,
    terms::{Meaning, TermId, Terms},
    tokens::{Kind, Token, Tokens},
};

#[derive(Default)]
pub struct Program<'a> {
    pub terms: Terms<'a>,
    /// What each name last stood for.
    pub bindings: Bindings<'a>,
    /// The names that were bound to terms, in order.
    pub bound: Vec<&'a str>,
    pub types: FxHashMap<TermId, TensorType>,
    pub outputs: Vec<TermId>,
}

pub fn parse(text: &str) -> Result<Program<'_>> {
    let (mut program, mut tokens) = (Program::default(), Tokens::new(text)?);
    while !tokens.is_done() {
        let first = tokens.peek(0);
        if first.kind == Kind::End {
            tokens.take();
        } else if first.kind == Kind::Name && tokens.is_at(1, "=") {
            program.binding(&mut tokens)?;
        } else if is_declaration(&tokens)? {
            program.declaration(&mut tokens, text)?;
        } else {
            let operand = Parser::new(&mut tokens, &mut program.terms, &program.bindings).expression()?;
            let output = program.terms.tensor(operand)?;
            program.outputs.push(output);
        }
    }
    if program.terms.all.is_empty() { fault(text.trim_end().len(), "there is no expression") } else { Ok(program) }
}

fn is_declaration(tokens: &Tokens) -> Result<bool> {
    let last = (0..DECLARED_TOGETHER)
        .map(|i| 2 * i)
        .find(|&at| tokens.peek(at).kind != Kind::Name || !tokens.is_at(at + 1, ","));
    match last {
        Some(at) => Ok(tokens.peek(at).kind == Kind::Name && tokens.is_at(at + 1, ":")),
        None => fault(
            tokens.peek(0).at,
            format!("more than {DECLARED_TOGETHER} names are listed, which is opscope's limit"),
        ),
    }
}

impl<'a> Program<'a> {
    fn binding(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        let (name, _) = (tokens.take().text, tokens.take());
        let operand = Parser::new(tokens, &mut self.terms, &self.bindings).expression()?;
        self.bindings.insert(name, operand.meaning);
        self.bound.push(name);
        Ok(())
    }

    /// `A, B: float64[n, 3]`
    fn declaration(&mut self, tokens: &mut Tokens<'a>, text: &str) -> Result<()> {
        let mut names = vec![tokens.take()];
        while tokens.take().text == "," {
            names.push(tokens.take());
        }
        let dtype = (tokens.peek(0).kind == Kind::Name).then(|| element_type(tokens.take())).transpose()?;
        let shape = (tokens.skip("[") || tokens.skip("(")).then(|| self.shape(tokens, text)).transpose()?;
        let (ty, end) = (TensorType { dtype, shape: shape.map(Into::into) }, tokens.take());
        if end.kind != Kind::End || ty == TensorType::default() {
            return fault(end.at, format!("expected a declaration such as `A: float32[n, 3]`, not {}", end.describe()));
        }
        for name in names {
            if self.bindings.contains_key(name.text) {
                return fault(
                    name.at,
                    format!("`{}` is bound to an expression; only variables are declared", name.text),
                );
            }
            let variable = self.terms.variable(name.text, name.at);
            if self.types.insert(variable, ty.clone()).is_some_and(|earlier| earlier != ty) {
                return fault(name.at, format!("`{}` was declared with another type", name.text));
            }
        }
        Ok(())
    }

    /// Reads sizes up to the closing bracket.
    fn shape(&self, tokens: &mut Tokens<'a>, text: &str) -> Result<Vec<Dim>> {
        let (mut dims, mut start, mut depth) = (Vec::new(), tokens.peek(0).at, 0);
        loop {
            let token = tokens.take();
            match token.kind {
                Kind::End => return fault(token.at, "the shape is not closed"),
                Kind::Mark("(") => depth += 1,
                Kind::Mark(")") if depth > 0 => depth -= 1,
                Kind::Mark(mark @ ("," | ")" | "]")) if depth == 0 => {
                    if mark == "," || start < token.at {
                        dims.push(self.size(text[start..token.at].trim(), start)?);
                    }
                    if mark != "," {
                        return Ok(dims);
                    }
                    start = tokens.peek(0).at;
                }
                _ => {}
            }
        }
    }

    fn size(&self, text: &str, at: usize) -> Result<Dim> {
        let size = text.split('#').next().unwrap_or_default().trim();
        let number = |name: &str| match self.bindings.get(name)? {
            Meaning::Constant(AttributeValue::Int(length)) => Some(Dim::from(*length)),
            _ => None,
        };
        let dim = Dim::parse(size).unwrap_or_default().substitute(&number);
        match size {
            "?" | "None" | "-1" => Ok(Dim::UNKNOWN),
            _ if dim.is_known() && dim.fixed().is_none_or(|length| length >= 0) => Ok(dim),
            _ => fault(at, "expected a size: a whole number, a name, a formula or `?`"),
        }
    }
}

fn element_type(name: Token) -> Result<DType> {
    let unknown = || fault(name.at, format!("`{}` is not an element type such as float32", name.text));
    DType::from_spelling(name.text).map_or_else(unknown, Ok)
}
