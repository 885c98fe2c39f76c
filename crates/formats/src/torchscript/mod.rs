//! TorchScript archives, as `torch.jit.save` writes them: Python source for each class, and pickles of the objects.

mod build;
mod code;
mod compile;
mod program;
mod source_lines;
mod types;

use code::{Code, bare_name};
use compile::Compiler;
use opscope_ir::{Diagnostic, Metadata, Model, Source, Subject};
use program::Instance;
use source_lines::SourceLines;

use crate::{
    Input, Loaded, ReadError, ReadOptions, checkpoint,
    pickle::{Pickle, Tensors, TorchArchive},
};

/// Of a longer extra file, the metadata gives only the size.
const EXTRA_FILE_BYTES: u64 = 64 << 10;

pub fn recognises(input: &Input) -> bool {
    TorchArchive::with_member(input, "constants.pkl").is_some_and(|archive| archive.contains("data.pkl"))
        || TorchArchive::with_member(input, "model.json")
            .is_some_and(|archive| archive.contains("version") && archive.names().any(|name| name.starts_with("code/")))
}

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let archive = TorchArchive::with_member(input, "constants.pkl").ok_or_else(|| {
        ReadError::new("this TorchScript archive is in the form of PyTorch 1.2 and earlier")
            .with_hint("load it with torch.jit.load in PyTorch 1.13, and save it again")
    })?;
    let (code, data, constants) =
        (Code::read(&archive)?, archive.member("data.pkl")?, archive.member("constants.pkl")?);
    let (data, constants) = (Pickle::parse(data.bytes())?, Pickle::parse(constants.bytes())?);
    let mut tensors = Tensors::new(archive.storages("data"));
    let mut constant_tensors = Tensors::new(archive.storages("constants"));
    let mut compiler = Compiler::new(&code, code.size + data.size() + constants.size());
    compiler.restore_archive((constants.root(), &mut constant_tensors), (data.root(), &mut tensors))?;

    let mut loaded = read_method(compiler, &code, &archive, options)?;
    loaded.diagnostics.extend(tensors.damage().into_iter().chain(constant_tensors.damage()));
    Ok(loaded)
}

/// The graph of the method that was asked for, or of `forward`, or of the first.
fn read_method<'a>(
    mut compiler: Compiler<'a>,
    code: &Code,
    archive: &'a TorchArchive,
    options: &ReadOptions,
) -> Result<Loaded, ReadError> {
    let asked = options.entry.as_deref();
    let methods = methods(code, &compiler.program.instances[0]);
    let chosen = asked.or(methods.iter().copied().min_by_key(|&method| method != "forward"));
    let found = chosen.map(|path| find_method(code, &compiler.program.instances, path, &methods)).transpose()?;
    let main = found.map(|(instance, name)| compiler.method(instance, name)).transpose()?.unwrap_or_default();
    let source_lines = (!options.skips_source_lines).then(|| SourceLines::new(archive));
    let mut loaded = build::build(&compiler.program, main, source_lines);
    describe(&mut loaded.model.metadata, archive, &compiler.program.instances[0], chosen, &methods);
    if let (None, [first, _, ..], false) = (asked, &methods[..], methods.contains(&"forward")) {
        let all = methods.join(", ");
        compiler.warnings.push(format!("the module has no forward, so this is {first}; its entries are {all}"));
    }
    loaded.diagnostics.extend(compiler.warnings.iter().map(|warning| Diagnostic::warning(Subject::Model, warning)));
    let Some(method) = chosen else { return Ok(checkpoint::without_graph(loaded)) };
    type_inputs_as_traced(&mut loaded.model, archive, method);
    Ok(loaded)
}

/// Those that are not Python's special methods.
fn methods<'c>(code: &'c Code, instance: &Instance) -> Vec<&'c str> {
    let all = code.classes.get(&*instance.class).into_iter().flat_map(|class| &class.methods);
    all.map(String::as_str).filter(|name| !(name.starts_with("__") && name.ends_with("__"))).collect()
}

/// The instance and method that `path` names: `encode`, `encoder.encode`, or `encoder` for its `forward`.
fn find_method<'p>(
    code: &Code,
    instances: &[Instance],
    path: &'p str,
    top_methods: &[&str],
) -> Result<(usize, &'p str), ReadError> {
    let find = |(owner, name): (&str, &'p str)| {
        let index = instances.iter().position(|instance| instance.path == owner)?;
        code.functions.contains_key(&format!("{}.{name}", instances[index].class)).then_some((index, name))
    };
    find(path.rsplit_once('.').unwrap_or(("", path)))
        .or_else(|| find((path, "forward")))
        .ok_or_else(|| ReadError::no_such_entry(path, top_methods))
}

fn describe(metadata: &mut Metadata, archive: &TorchArchive, top: &Instance, chosen: Option<&str>, methods: &[&str]) {
    metadata.format_version = archive.text(".data/version").or_else(|| archive.text("version")).unwrap_or_default();
    metadata.class = bare_name(&top.class).to_owned();
    metadata.entries = methods.iter().map(|&method| method.to_owned()).collect();
    metadata.entry = chosen.map(str::to_owned);
    if let Some(chosen) = chosen.filter(|&chosen| chosen != "forward" || methods.len() > 1) {
        metadata.properties.extend([("method".into(), chosen.into()), ("methods".into(), methods.join(", "))]);
    }
    for name in archive.names().filter(|name| name.starts_with("extra/")) {
        let Ok(file) = archive.member(name) else { continue };
        let size = file.size();
        let text = (size <= EXTRA_FILE_BYTES).then(|| file.text()).flatten();
        metadata.properties.push((name.to_owned(), text.map_or_else(|| format!("{size} bytes"), String::from)));
    }
}

/// From PyTorch 2 on, a traced archive holds the example inputs of each method.
fn type_inputs_as_traced(model: &mut Model, archive: &TorchArchive, method: &str) -> Option<()> {
    let member = archive.member("traced_inputs.pkl").ok()?;
    let pickle = Pickle::parse(member.bytes()).ok()?;
    let examples = pickle.root().untagged().get(method)?.untagged();
    let inputs = Some(model.main().inputs.clone()).filter(|inputs| inputs.len() == examples.items().len())?;
    let mut tensors = Tensors::new(|_| Source::Missing("only its type is needed".into()));
    for (input, example) in inputs.into_iter().zip(examples.items()) {
        if let Some(tensor) = tensors.read(example).filter(|_| model[input].ty == types::TENSOR) {
            model[input].ty = tensor.ty();
        }
    }
    Some(())
}
