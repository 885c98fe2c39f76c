//! Opening a model.

use std::{
    fmt::Debug,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use opscope_engine::{Overrides, ReadOptions, progress};
use opscope_ir::Lender;

use crate::{
    Error, Model, Result,
    disk::{self, Disk, Opened},
    remote::{Address, Reached},
};

/// Settings for opening a model.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    read: ReadOptions,
    data_folder: Option<PathBuf>,
    overrides: Overrides,
}

impl OpenOptions {
    /// The settings of [`Model::open`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Looks for external weight files in this folder instead of beside the model.
    pub fn data_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.data_folder = Some(folder.into());
        self
    }

    /// Reads this signature, function or method instead of the usual one. Opening fails if the model has none such.
    ///
    /// A method of a TorchScript submodule is named as `encoder.encode`.
    pub fn entry(mut self, name: impl Into<String>) -> Self {
        self.read.entry = Some(name.into());
        self
    }

    /// The same as [`entry`](Self::entry).
    pub fn method(self, name: impl Into<String>) -> Self {
        self.entry(name)
    }

    /// Asks `read` for ranges of a weight's row-major bytes, in place of what the input holds for it.
    ///
    /// This serves the Python package's live models, and is not promised to others.
    #[doc(hidden)]
    pub fn lend(
        mut self,
        weight: impl Into<String>,
        read: impl Fn(Range<u64>) -> Result<Vec<u8>, String> + Send + Sync + 'static,
    ) -> Self {
        self.read.lenders.insert(weight.into(), Lender::new(read));
        self
    }

    /// Sets a symbolic dimension, such as `batch`. Opening fails if the model has none of that name.
    pub fn dim(mut self, name: impl Into<String>, length: u64) -> Self {
        self.overrides.dims.push((name.into(), length.try_into().unwrap_or(i64::MAX)));
        self
    }

    /// Sets the whole shape of an input, and with it the dimensions that the input names.
    pub fn input_shape(mut self, name: impl Into<String>, shape: impl IntoIterator<Item = u64>) -> Self {
        let shape = shape.into_iter().map(|length| length.try_into().unwrap_or(i64::MAX));
        self.overrides.input_shapes.push((name.into(), shape.collect()));
        self
    }

    pub(crate) fn without_source_lines(mut self) -> Self {
        self.read.skips_source_lines = true;
        self
    }

    /// Opens a file, or the model in a folder. Either may be at an address that starts with `https://`, `http://` or
    /// `hf://`, which is then fetched from.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Model> {
        self.open_mapping(path.as_ref(), true)
    }

    /// Opens a file that another program may truncate at any moment, which a mapping would not survive.
    pub(crate) fn open_unmapped(&self, path: &Path) -> Result<Model> {
        self.open_mapping(path, false)
    }

    fn open_mapping(&self, path: &Path, may_map: bool) -> Result<Model> {
        progress::phase("reading");
        if let Some(address) = Address::of(path) {
            return self.fetch(&address);
        }
        let path = locate(path)?;
        let load = |options| load(&path, may_map, options).map_err(|error| error.about(path.display()));
        self.finish(|options| {
            let mut model = load(options)?;
            model.file_name = disk::file_name(&path);
            Ok(model)
        })
    }

    fn fetch(&self, address: &Address) -> Result<Model> {
        let mut server = None;
        let mut read = |options| match address.reach()? {
            Reached::Cache(path, warning) => {
                let mut model = load(&locate(&path)?, true, options)?;
                warning.into_iter().for_each(|warning| model.warn(warning));
                Ok::<_, Error>(model)
            }
            Reached::Server(folder, name) => {
                let files = server.insert(folder.clone()).clone() as _;
                Ok(folder.serving(|| {
                    let name = if name.is_empty() { opscope_engine::Model::find(&files)? } else { name };
                    opscope_engine::Model::open(&files, &name, &options)
                })??)
            }
        };
        let model = self.finish(|options| {
            let mut model = read(options).map_err(|error| error.about(address))?;
            model.file_name = address.name();
            Ok(model)
        })?;
        Ok(Model { server, ..model })
    }

    /// Reads a model from memory.
    pub fn read(&self, bytes: impl Into<Vec<u8>>) -> Result<Model> {
        progress::phase("reading");
        self.finish(|options| Ok(opscope_engine::Model::read(bytes.into(), &options)?))
    }

    /// Has `read` read a model, sets its sizes, and warns of the settings that took no effect.
    fn finish(&self, read: impl FnOnce(ReadOptions) -> Result<opscope_engine::Model>) -> Result<Model> {
        if let Some(folder) = self.data_folder.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Error::new(format!("the data folder {} is not a folder that exists", folder.display()))
                .with_hint("name the folder that holds the weight files"));
        }
        let data_folder = self.data_folder.as_ref().map(|folder| Arc::new(Disk::confined(folder)));
        let mut model =
            read(ReadOptions { weight_files: data_folder.clone().map(|disk| disk as _), ..self.read.clone() })?;
        if data_folder.is_some_and(|disk| !disk.was_asked()) {
            model
                .warn("the data folder changes nothing, since the model needs no file from outside its own".to_owned());
        }
        let Overrides { dims, input_shapes } = &self.overrides;
        overruled("dimension", dims).chain(overruled("shape of", input_shapes)).for_each(|warning| model.warn(warning));
        Ok(Model::new(model.with_overrides(&self.overrides)?))
    }

    /// A copy of a model, built or opened, with these dimensions and input shapes instead of any it was opened with.
    pub fn resize(&self, model: &Model) -> Result<Model> {
        Ok(Model { server: model.server.clone(), ..Model::new(model.inner.resized(&self.overrides, &self.read)?) })
    }
}

fn load(path: &Path, may_map: bool, mut options: ReadOptions) -> Result<opscope_engine::Model> {
    let (disk, name) = if path.is_dir() {
        (Disk::confined(path), String::new())
    } else {
        match Disk::open(path).map_err(|error| disk::explain_failure(path, &error))? {
            Opened::File(disk, name) => (disk, name),
            Opened::Stream(bytes) => {
                options.weight_files.get_or_insert_with(|| Disk::confined(&disk::folder_of(path)).shared());
                return Ok(opscope_engine::Model::read(bytes, &options)?);
            }
        }
    };
    Ok(opscope_engine::Model::open(&disk.mapping(may_map).shared(), &name, &options)?)
}

/// A warning for each setting that a later one for the same name replaces.
fn overruled<T: PartialEq + Debug>(what: &str, settings: &[(String, T)]) -> impl Iterator<Item = String> {
    settings.iter().filter_map(move |(name, early)| {
        let (_, late) = settings.iter().rfind(|setting| setting.0 == *name)?;
        (early != late).then(|| format!("the {what} '{name}' is set to {early:?} and to {late:?}; the last counts"))
    })
}

/// The path itself, or for a folder that of the model in it, which is then opened as if it had been named.
pub(crate) fn locate(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let name = opscope_engine::Model::find(&Disk::confined(path).shared());
    let name = name.map_err(|error| Error::from(error).about(path.display()))?;
    Ok(if name.is_empty() { path.to_owned() } else { path.join(name) })
}
