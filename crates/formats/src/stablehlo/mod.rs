//! StableHLO, and other dialects of MLIR, as text.

mod arguments;
mod attributes;
mod build;
mod elements;
mod origins;
mod syntax;
mod types;

use indexmap::IndexMap;

use self::syntax::{Attribute, Document, Operation, Region, find};
use crate::{Input, Loaded, ReadError, ReadOptions};

const BYTECODE: &[u8] = b"ML\xefR";

/// What a program defines, by name.
#[derive(Default)]
struct Symbols<'a> {
    functions: IndexMap<&'a str, &'a Operation<'a>>,
    globals: IndexMap<&'a str, &'a Operation<'a>>,
}

struct Program<'a> {
    document: &'a Document<'a>,
    symbols: Symbols<'a>,
    module: Option<&'a Operation<'a>>,
    loose: &'a [Operation<'a>],
}

pub fn recognises(input: &Input) -> bool {
    let is_mlir = |text: &str| syntax::starts_as_mlir(text) || text.trim_start().starts_with("HloModule ");
    // A licence or a test's directions may fill the head.
    let is_named = || input.name().to_ascii_lowercase().ends_with(".mlir");
    input.head().starts_with(BYTECODE)
        || input.head_text().is_some_and(|text| is_mlir(&text) || is_named() && text.trim_start().starts_with("//"))
}

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let Some(text) = input.text().filter(|_| !input.head().starts_with(BYTECODE)) else {
        return Err(ReadError::new("this is MLIR bytecode, and opscope reads only MLIR's text").with_hint(
            "save the text, as JAX's mlir_module() or as_text(debug_info=True) gives it, or print it with stablehlo-opt",
        ));
    };
    if text.trim_start().starts_with("HloModule ") {
        return Err(ReadError::new("this is XLA's HLO, and opscope reads StableHLO")
            .with_hint("in JAX, save lower(…).as_text(debug_info=True), before compile()"));
    }
    let documents = syntax::parse(&text)?;
    let programs: Vec<_> = documents.iter().map(Program::new).collect();
    let entries = entries(&programs);
    let names: Vec<_> = entries.keys().map(String::as_str).collect();
    let usual = || entries.get_index_of("main").or((!entries.is_empty()).then_some(0));
    let entry = options.choose_entry(&names)?.or_else(usual).and_then(|position| entries.get_index(position));
    let (program, function) = entry.map_or((&programs[0], None), |(_, &(program, function))| (program, Some(function)));
    if entry.is_none() && program.loose.iter().all(|operation| operation.results.is_empty()) {
        return Err(ReadError::new("this MLIR text defines no function")
            .with_hint("it may be cut short, or hold only declarations"));
    }
    let mut loaded = build::model(input, program.document, &program.symbols, function, program.loose)?;
    let metadata = &mut loaded.model.metadata;
    (metadata.entry, metadata.entries) = (entry.map(|(name, _)| name.clone()), entries.keys().cloned().collect());
    metadata.properties = program.module.map_or_else(Vec::new, |module| attributes::as_text(&module.attributes));
    Ok(loaded)
}

impl<'a> Program<'a> {
    fn new(document: &'a Document<'a>) -> Self {
        let mut symbols = Symbols::default();
        let (module, loose) = collect(&document.operations, &mut symbols);
        Self { document, symbols, module, loose }
    }
}

/// The public functions, or all of a program that has none. A name that is taken gets its program's number: `main#2`.
fn entries<'p, 'a>(programs: &'p [Program<'a>]) -> IndexMap<String, (&'p Program<'a>, &'a Operation<'a>)> {
    let is_public = |function: &Operation| text_of(function, "sym_visibility").is_none_or(|it| it == "public");
    let mut entries = IndexMap::new();
    for (number, program) in (1..).zip(programs) {
        let functions = &program.symbols.functions;
        let has_public = functions.values().any(|function| is_public(function));
        for (&name, &function) in functions.iter().filter(|(_, function)| !has_public || is_public(function)) {
            let name = if entries.contains_key(name) { format!("{name}#{number}") } else { name.to_owned() };
            entries.insert(name, (program, function));
        }
    }
    entries
}

/// Adds the globals, and the functions that have a body. Returns the first module, and the operations of the innermost first one.
fn collect<'a>(
    operations: &'a [Operation<'a>],
    symbols: &mut Symbols<'a>,
) -> (Option<&'a Operation<'a>>, &'a [Operation<'a>]) {
    let (mut first, mut loose) = (None, operations);
    for operation in operations {
        if let Some(name) = text_of(operation, "callee").filter(|_| operation.name.ends_with(".global")) {
            symbols.globals.entry(name).or_insert(operation);
        }
        let Some(Region { operations: inner, .. }) = operation.regions.first() else { continue };
        let name = operation.name.rsplit('.').next();
        if name == Some("module") {
            let (_, innermost) = collect(inner, symbols);
            if first.is_none() {
                (first, loose) = (Some(operation), innermost);
            }
        } else if let Some(symbol) =
            text_of(operation, "sym_name").filter(|_| name == Some("func") && !inner.is_empty())
        {
            symbols.functions.entry(symbol).or_insert(operation);
        }
    }
    (first, loose)
}

fn text_of<'a>(operation: &Operation<'a>, attribute: &str) -> Option<&'a str> {
    find(&operation.attributes, attribute).and_then(Attribute::text)
}
