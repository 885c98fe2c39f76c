//! The arrays of a run, as `numpy.savez` stores them, and the values that they are named after.

use std::io::{self, Read, Seek};

use opscope_formats::numpy::{ElementType, Header};
use opscope_ir::{GraphId, NodeId, SecondaryMap, ValueId};
use opscope_passes::modules::GroupId;
use zip::ZipArchive;

use super::{
    modules,
    names::{Names, listed},
};
use crate::{Attachment, Error, Model, Result, styled::numbers::counted};

const CHUNK_ELEMENTS: usize = 1 << 17;
const HOW_TO_SAVE: &str = "save the run with numpy.savez(path, **dict(zip(names, arrays)))";

trait Stream: Read + Seek {}
impl<T: Read + Seek> Stream for T {}

pub struct Arrays<'a> {
    archive: ZipArchive<Box<dyn Stream + 'a>>,
    pub members: SecondaryMap<ValueId, Option<Member>>,
}

#[derive(Clone)]
pub struct Member {
    index: usize,
    pub name: String,
    /// Whether it is named after the module that returns it, as a hook has it.
    pub is_of_module: bool,
    pub element: ElementType,
    pub dims: Vec<u64>,
    pub is_column_major: bool,
}

/// The numbers of an array, in the order in which they are stored.
pub struct Numbers<'a> {
    bytes: Box<dyn Read + 'a>,
    element: ElementType,
}

impl<'a> Arrays<'a> {
    /// The values are those of the expanded model.
    pub fn open(stored: &Model, file: &'a Attachment, warnings: &mut Vec<String>) -> Result<Self> {
        let mut archive = ZipArchive::new(Box::new(file.content.reader()) as Box<dyn Stream>)
            .map_err(|error| Error::new(format!("this is no .npz file: {error}")).with_hint(HOW_TO_SAVE))?;
        let (model, modules) = (stored.expanded(), modules::by_name(stored));
        let names = Names::new(&model.ir);
        // An exporter may name a value after a module, such as `relu`, which is then not its output.
        let count =
            |knows: &dyn Fn(&str) -> bool| archive.file_names().flatten().filter(|name| knows(stem(name))).count();
        let prefers_modules = count(&|name| modules.contains_key(name)) > count(&|name| names.value(name).is_some());
        let (mut members, mut unmatched, mut unread) = (SecondaryMap::<_, Option<Member>>::new(), vec![], vec![]);
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index).map_err(|error| Error::new(error.to_string()))?;
            let name = stem(&String::from_utf8_lossy(entry.name_raw())).to_owned();
            let module = modules.get(&*name).and_then(|calls| calls.last().copied());
            let module = module.or(name.is_empty().then(|| model.outline().root(GraphId::MAIN)));
            let module = module.filter(|_| prefers_modules || names.value(&name).is_none());
            if module.is_none() && names.value(&name).is_none() {
                unmatched.push(name);
                continue;
            }
            let header = Header::read(&mut entry).map_err(|error| unreadable(&name, &error))?;
            let Some(element) = header.element.filter(|element| !element.dtype.is_complex()) else {
                unread.push(name);
                continue;
            };
            let (dims, is_column_major) = (header.dims.unwrap_or_default(), header.is_column_major);
            match module.map_or_else(|| names.value(&name), |module| output_of(model, module, &dims)) {
                None => unmatched.push(name),
                // A module that returns what its last part does adds nothing.
                Some(value)
                    if members[value].as_ref().is_some_and(|it| it.is_of_module && it.name.len() > name.len()) => {}
                Some(value) => {
                    members[value] =
                        Some(Member { index, name, is_of_module: module.is_some(), element, dims, is_column_major });
                }
            }
        }
        if unmatched.len() == archive.len() {
            return Err(Error::new("no array is named after a value or module of the model").with_hint(HOW_TO_SAVE));
        }
        for (problem, arrays) in [("no value matches", unmatched), ("there are no plain numbers in", unread)] {
            let (count, list) = (counted(arrays.len() as u64, "array"), listed(&arrays));
            warnings.extend((!arrays.is_empty()).then(|| format!("{}: {problem} {count}: {list}", file.name)));
        }
        Ok(Self { archive, members })
    }

    pub fn numbers(&mut self, member: &Member) -> io::Result<Numbers<'_>> {
        let mut entry = self.archive.by_index(member.index)?;
        Header::read(&mut entry)?;
        Ok(Numbers { bytes: Box::new(entry), element: member.element })
    }
}

impl Numbers<'_> {
    /// Empty at the end.
    pub fn next_chunk(&mut self) -> io::Result<Vec<f64>> {
        let (ElementType { dtype, is_big_endian }, mut bytes) = (self.element, Vec::new());
        let width = dtype.bits() as usize / 8;
        self.bytes.by_ref().take((CHUNK_ELEMENTS * width) as u64).read_to_end(&mut bytes)?;
        if is_big_endian {
            bytes.chunks_mut(width).for_each(<[u8]>::reverse);
        }
        Ok(dtype.decode(&bytes, bytes.len() / width))
    }
}

pub fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::new(format!("cannot read the array {name:?}: {error}"))
}

/// The inputs, and then the results of each operator as it runs.
pub fn in_order_of_execution(model: &Model) -> Vec<ValueId> {
    let ir = &model.ir;
    let nodes = ir.graphs_within(GraphId::MAIN).into_iter().flat_map(|graph| ir.topological_order(graph));
    ir.main().inputs.iter().copied().chain(nodes.flat_map(|node| ir[node].present_outputs())).collect()
}

fn stem(file_name: &str) -> &str {
    file_name.strip_suffix(".npy").unwrap_or(file_name)
}

/// The last result in a module that can have this shape.
fn output_of(model: &Model, module: GroupId, dims: &[u64]) -> Option<ValueId> {
    let fits = |&value: &ValueId| {
        model.shapes().ty(value).shape().is_none_or(|shape| {
            let differs = |(dim, &length): (&opscope_ir::Dim, _)| dim.fixed().is_some_and(|it| it as u64 != length);
            shape.len() == dims.len() && !shape.iter().zip(dims).any(differs)
        })
    };
    let results = |&node: &NodeId| model.ir[node].present_outputs();
    model.outline().visible(module).iter().rev().flat_map(results).find(fits)
}
