//! The archive's source code, as PyTorch's `python_print.cpp` writes it.
//!
//! That printer indents by two spaces and never breaks a string, so lines alone tell where each class and function is.
//! A function is parsed when it is first called, and a syntax error spoils no other function.

use std::{cell::OnceCell, ops::Range, rc::Rc};

use ruff_python_ast::{Expr, PySourceType, Stmt, StmtFunctionDef};
use ruff_python_parser::ParseErrorType;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    ReadError,
    pickle::TorchArchive,
    python_source::{is_shallow, parse_expression},
};

/// Classes and functions by qualified name, such as `__torch__.torch.nn.modules.linear.Linear`.
#[derive(Default)]
pub struct Code {
    pub classes: FxHashMap<String, Class>,
    /// Methods are under their class's name, a dot, and their own.
    pub functions: FxHashMap<String, Function>,
    pub size: usize,
}

#[derive(Default)]
pub struct Class {
    /// `Module`, `NamedTuple`, `Enum`, `Interface`, `ModuleInterface` or nothing.
    pub base: String,
    pub methods: Vec<String>,
    pub fields: Vec<Field>,
    /// The attributes that a module has registered as such.
    pub parameters: FxHashSet<String>,
    pub buffers: FxHashSet<String>,
}

pub struct Field {
    pub name: String,
    annotation: String,
    parsed: OnceCell<Option<Expr>>,
}

pub struct File {
    /// The member's name in the archive.
    pub name: String,
    text: String,
}

pub struct Function {
    pub file: Rc<File>,
    pub range: Range<usize>,
    parsed: OnceCell<Parsed>,
}

/// A function with a syntax error usually still has a signature.
pub struct Parsed {
    pub definition: Option<StmtFunctionDef>,
    pub fault: Option<String>,
}

impl Code {
    pub fn read(archive: &TorchArchive) -> Result<Self, ReadError> {
        let mut code = Self::default();
        for name in archive.names() {
            if let Some(path) = name.strip_prefix("code/").and_then(|path| path.strip_suffix(".py")) {
                let text = String::from_utf8_lossy(archive.member(name)?.bytes()).into_owned();
                code.size += text.len();
                code.index(&path.replace('/', "."), &Rc::new(File { name: name.to_owned(), text }));
            }
        }
        Ok(code)
    }

    fn index(&mut self, package: &str, file: &Rc<File>) {
        let mut owner = package.to_owned();
        for (indent, range) in declarations(&file.text) {
            let line = file.text[range.clone()].lines().next().unwrap_or_default();
            if indent == 0 {
                package.clone_into(&mut owner);
            }
            if let Some((name, _)) = line.strip_prefix("def ").and_then(|rest| rest.split_once('(')) {
                self.classes.get_mut(&owner).into_iter().for_each(|class| class.methods.push(name.to_owned()));
                let function = Function { file: file.clone(), range, parsed: OnceCell::new() };
                self.functions.insert(format!("{owner}.{name}"), function);
            } else if let Some(heading) = line.strip_prefix("class ").filter(|_| indent == 0) {
                let mut words = heading.split(['(', ')', ':']);
                owner = format!("{package}.{}", words.next().unwrap_or_default());
                let base = words.next().unwrap_or_default().to_owned();
                self.classes.insert(owner.clone(), Class { base, ..Class::default() });
            } else if let Some((list @ ("__parameters__" | "__buffers__"), names)) = line.split_once(" = ")
                && let Some(class) = self.classes.get_mut(&owner)
            {
                let names = names.split('"').skip(1).step_by(2).map(str::to_owned).collect();
                *if list == "__buffers__" { &mut class.buffers } else { &mut class.parameters } = names;
            } else if let Some((class, (name, annotation))) = self.classes.get_mut(&owner).zip(line.split_once(" : ")) {
                let (name, annotation) = (name.to_owned(), annotation.to_owned());
                class.fields.push(Field { name, annotation, parsed: OnceCell::new() });
            }
        }
    }

    pub fn has_base(&self, class: &str, base: &str) -> bool {
        self.classes.get(class).is_some_and(|class| class.base == base)
    }
}

/// The indentation and extent of each class heading, field and function.
fn declarations(text: &str) -> Vec<(usize, Range<usize>)> {
    let mut found: Vec<(usize, Range<usize>)> = Vec::new();
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let indent = line.len() - line.trim_start().len();
        end += line.len();
        match found.last_mut() {
            _ if indent == line.len() => {}
            Some((outer, range)) if indent > *outer && text[range.start..].starts_with("def ") => range.end = end,
            _ => found.push((indent, end - line.len() + indent..end)),
        }
    }
    found
}

impl Field {
    pub fn annotation(&self) -> Option<&Expr> {
        self.parsed.get_or_init(|| parse_expression(&self.annotation)).as_ref()
    }
}

impl Function {
    /// Positions in the syntax tree count from the start of this.
    pub fn text(&self) -> &str {
        &self.file.text[self.range.clone()]
    }

    pub fn parsed(&self) -> &Parsed {
        self.parsed.get_or_init(|| parse(self.text()))
    }
}

fn parse(text: &str) -> Parsed {
    if !is_shallow(text) {
        return Parsed { definition: None, fault: Some(ReadError::too_deep("its expressions").message) };
    }
    let parsed = ruff_python_parser::parse_unchecked_source(text, PySourceType::Python);
    // A submodule may be called `in` or `from`. The parser objects, but builds the right tree.
    let is_keyword_name = |error: &ParseErrorType| error.to_string().contains("identifier, but found a keyword");
    let error = parsed.errors().iter().map(|error| &error.error).find(|error| !is_keyword_name(error));
    let fault = error.map(|error| format!("it has a syntax error ({error})"));
    Parsed { definition: parsed.into_suite().into_iter().next().and_then(Stmt::function_def_stmt), fault }
}

/// `Linear` for `__torch__.torch.nn.modules.linear.Linear`.
pub fn bare_name(qualified: &str) -> &str {
    qualified.rsplit('.').next().unwrap_or_default()
}
