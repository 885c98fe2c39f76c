//! StableHLO, and other dialects of MLIR, as text.

mod arguments;
mod attributes;
mod build;
mod elements;
mod origins;
mod syntax;
mod types;

use indexmap::IndexMap;

use self::syntax::{Attribute, Operation, Region, find};
use crate::{Input, Loaded, ReadError, ReadOptions};

const BYTECODE: &[u8] = b"ML\xefR";

type Functions<'a> = IndexMap<&'a str, &'a Operation<'a>>;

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
    let document = syntax::parse(&text)?;
    let mut functions = Functions::new();
    let (module, loose) = collect(&document.operations, &mut functions);
    let is_public = |function: &Operation| text_of(function, "sym_visibility").is_none_or(|it| it == "public");
    let mut entries: Vec<_> = functions.iter().filter(|(_, it)| is_public(it)).map(|(&name, _)| name).collect();
    if entries.is_empty() {
        entries.extend(functions.keys());
    }
    let usual = || entries.iter().position(|&name| name == "main").or((!entries.is_empty()).then_some(0));
    let entry = options.choose_entry(&entries)?.or_else(usual).map(|position| entries[position]);
    if entry.is_none() && loose.iter().all(|operation| operation.results.is_empty()) {
        return Err(ReadError::new("this MLIR text defines no function")
            .with_hint("it may be cut short, or hold only declarations"));
    }
    let mut loaded = build::model(input, &document, &functions, entry.map(|name| functions[name]), loose)?;
    let metadata = &mut loaded.model.metadata;
    (metadata.entry, metadata.entries) = (entry.map(str::to_owned), entries.into_iter().map(str::to_owned).collect());
    metadata.properties = module.map_or_else(Vec::new, |module| attributes::as_text(&module.attributes));
    Ok(loaded)
}

/// Adds the functions that have a body. Returns the first module, and the operations of the innermost first one.
fn collect<'a>(
    operations: &'a [Operation<'a>],
    functions: &mut Functions<'a>,
) -> (Option<&'a Operation<'a>>, &'a [Operation<'a>]) {
    let (mut first, mut loose) = (None, operations);
    for operation in operations {
        let Some(Region { operations: inner, .. }) = operation.regions.first() else { continue };
        let name = operation.name.rsplit('.').next();
        if name == Some("module") {
            let (_, innermost) = collect(inner, functions);
            if first.is_none() {
                (first, loose) = (Some(operation), innermost);
            }
        } else if let Some(symbol) =
            text_of(operation, "sym_name").filter(|_| name == Some("func") && !inner.is_empty())
        {
            functions.entry(symbol).or_insert(operation);
        }
    }
    (first, loose)
}

fn text_of<'a>(operation: &Operation<'a>, attribute: &str) -> Option<&'a str> {
    find(&operation.attributes, attribute).and_then(Attribute::text)
}
