//! The model that is being shown, which a dropped file or a change on disk replaces.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::SystemTime,
};

use opscope_formats::Loaded;
use serde_json::{Value, json};

use crate::{
    Error, ExportOptions, Model, OpenOptions, OverlayOptions, Result,
    viewer::{
        catalog,
        scenes::{FirstOpenings, Request, Scenes},
    },
};

/// Lengths for symbolic dimensions.
pub type Dims = Vec<(String, u64)>;

#[derive(Default)]
pub struct Document {
    state: Mutex<State>,
    watch: Mutex<Option<Watch>>,
}

#[derive(Default)]
struct State {
    explorer: Option<Arc<Explorer>>,
    /// Counts the models, since ids mean nothing in the next one.
    revision: u64,
    /// Why the watched file, as it is now, does not open.
    problem: Option<String>,
}

struct Watch {
    path: PathBuf,
    options: OpenOptions,
    overlay: OverlayOptions,
    read: Stamp,
    seen: Stamp,
}

type Stamp = Option<(u64, Option<SystemTime>)>;

fn stamp(path: &Path) -> Stamp {
    fs::metadata(crate::model::locate(path).ok()?).ok().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Document {
    pub fn of_model(model: Arc<Model>, overlay: &OverlayOptions) -> Result<Self> {
        let document = Self::default();
        document.show(model, overlay)?;
        Ok(document)
    }

    pub fn of_file(path: PathBuf, options: &OpenOptions, overlay: &OverlayOptions, is_watched: bool) -> Result<Self> {
        let read = stamp(&path);
        let document = Self::of_model(options.open(&path)?.into(), overlay)?;
        let (options, overlay) = (options.clone(), overlay.clone());
        *lock(&document.watch) = is_watched.then_some(Watch { path, options, overlay, read, seen: read });
        Ok(document)
    }

    pub fn explorer(&self) -> Option<Arc<Explorer>> {
        lock(&self.state).explorer.clone()
    }

    /// The model, unless it was replaced since that revision.
    pub fn explorer_at(&self, revision: u64) -> Option<Arc<Explorer>> {
        Some(lock(&self.state)).filter(|state| state.revision == revision)?.explorer.clone()
    }

    /// With no folder to look in, an uploaded model reaches no file on this machine.
    pub fn upload(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let model = Model::from_bytes(bytes).map_err(|error| error.about(name))?;
        *lock(&self.watch) = None;
        self.show(Arc::new(Model { file_name: name.to_owned(), ..model }), &OverlayOptions::new())
    }

    /// What the page starts from, and then polls while a file is watched.
    pub fn status(&self) -> Value {
        let is_watched = lock(&self.watch).as_mut().map(|watch| self.reload(watch)).is_some();
        let state = lock(&self.state);
        let model = state.explorer.as_ref().map(|explorer| &explorer.stored);
        json!({
            "name": model.map(|model| &model.file_name),
            "operators": model.map_or(0, |model| model.ir.nodes.len()),
            "revision": state.revision,
            "overlaid": state.explorer.as_ref().is_some_and(|explorer| !explorer.options.layers.is_empty()),
            "watching": is_watched,
            "problem": state.problem,
        })
    }

    /// Reads the file again once it has changed and then stayed the same from one look to the next.
    fn reload(&self, watch: &mut Watch) {
        let now = stamp(&watch.path);
        if std::mem::replace(&mut watch.seen, now) != now || std::mem::replace(&mut watch.read, now) == now {
            return;
        }
        if let Err(error) =
            watch.options.open_unmapped(&watch.path).and_then(|model| self.show(model.into(), &watch.overlay))
        {
            lock(&self.state).problem = Some(error.to_string());
        }
    }

    fn show(&self, stored: Arc<Model>, overlay: &OverlayOptions) -> Result<()> {
        let mut warnings = Vec::new();
        let options = stored.with_layers(&ExportOptions::new().overlay(overlay.clone()), &mut warnings)?;
        let explorer =
            Explorer { stored, options, warnings, sized: Mutex::default(), first_openings: FirstOpenings::default() };
        let mut state = lock(&self.state);
        *state = State { explorer: Some(explorer.into()), revision: state.revision + 1, problem: None };
        Ok(())
    }
}

/// A model with what is worth keeping between requests.
pub struct Explorer {
    pub stored: Arc<Model>,
    options: ExportOptions,
    /// About the overlay.
    pub warnings: Vec<String>,
    /// The model at the sizes that were last asked for.
    sized: Mutex<Option<(Dims, Arc<Model>)>>,
    first_openings: FirstOpenings,
}

impl Explorer {
    /// Does the slow part of the first request.
    pub fn prepare(&self) {
        _ = self.scene(&Dims::new(), &Request::default());
    }

    pub fn scene(&self, dims: &Dims, request: &Request) -> Result<Vec<u8>> {
        let model = self.at(dims)?;
        Scenes::new(&model, &self.options).answer(request, &self.first_openings)
    }

    pub fn catalog(&self, dims: &Dims) -> Result<Vec<u8>> {
        let model = self.at(dims)?;
        Ok(catalog::to_json(&model, &Scenes::new(&model, &self.options)))
    }

    /// Groups depend on structure alone, so their ids hold at all sizes.
    fn at(&self, dims: &Dims) -> Result<Arc<Model>> {
        if dims.is_empty() {
            return Ok(self.stored.clone());
        }
        let mut sized = lock(&self.sized);
        if let Some((_, model)) = sized.as_ref().filter(|(known, _)| known == dims) {
            return Ok(model.clone());
        }
        let mut overrides = self.stored.analysis.overrides.clone();
        for (name, length) in dims {
            let length = i64::try_from(*length).map_err(|_| Error::new(format!("{length} is too long for {name}")))?;
            overrides.dims.push((name.clone(), length));
        }
        let copy = Model::new(Loaded { model: self.stored.ir.clone(), diagnostics: self.stored.diagnostics.clone() });
        Ok(sized.insert((dims.clone(), Arc::new(copy.with_overrides(&overrides)?))).1.clone())
    }
}
