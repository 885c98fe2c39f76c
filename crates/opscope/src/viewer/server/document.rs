//! The model that is being shown, which a dropped file or a change on disk replaces.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{SystemTime, UNIX_EPOCH},
};

use opscope_engine::{Explorer, Model, ReadOptions, Shown};
use serde_json::{Value, json};

use crate::{Error, OpenOptions, OverlayOptions, Result, open::locate, remote::Address};

#[derive(Default)]
pub struct Document {
    state: Mutex<State>,
    watch: Mutex<Option<Watch>>,
}

#[derive(Default)]
struct State {
    /// Its revision is a time, and so differs from those of an earlier server too.
    shown: Shown,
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

/// The length and time of each file.
type Stamp = Vec<(u64, Option<SystemTime>)>;

/// Of the model's file, and of those beside it that its warnings name, such as weights that are still being written.
fn stamp(path: &Path, model: Option<&Model>) -> Stamp {
    let Ok(file) = locate(path) else { return Stamp::new() };
    let warnings: Vec<_> = model.into_iter().flat_map(Model::warnings).collect();
    let folder = std::path::absolute(&file).ok().filter(|_| !warnings.is_empty());
    let beside = folder.and_then(|file| fs::read_dir(file.parent()?).ok()).into_iter().flatten().flatten();
    let is_named = |name: &str| warnings.iter().any(|warning| warning.contains(name));
    let named = beside.filter(|entry| entry.file_name().to_str().is_some_and(is_named)).map(|entry| entry.path());
    let files = named.chain([file.to_path_buf()]).filter_map(|file| fs::metadata(file).ok());
    files.map(|metadata| (metadata.len(), metadata.modified().ok())).collect()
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
        if is_watched && Address::of(&path).is_some() {
            return Err(Error::new("an address cannot be watched").with_hint("name a file on this machine"));
        }
        let read = stamp(&path, None);
        let document = Self::of_model(options.open(&path)?.inner, overlay)?;
        let (options, overlay) = (options.clone(), overlay.clone());
        *lock(&document.watch) = is_watched.then_some(Watch { path, options, overlay, seen: read.clone(), read });
        Ok(document)
    }

    pub fn explorer(&self) -> Option<Arc<Explorer>> {
        self.shown().explorer
    }

    pub fn shown(&self) -> Shown {
        lock(&self.state).shown.clone()
    }

    /// With no folder to look in, an uploaded model reaches no file on this machine.
    pub fn upload(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let mut model = Model::read(bytes, &ReadOptions::default()).map_err(|error| Error::from(error).about(name))?;
        model.file_name = name.to_owned();
        *lock(&self.watch) = None;
        self.show(model.into(), &OverlayOptions::new())
    }

    /// What the page starts from, and then polls while a file is watched.
    pub fn status(&self) -> Value {
        let is_watched = lock(&self.watch).as_mut().map(|watch| self.reload(watch)).is_some();
        let state = lock(&self.state);
        let mut status = state.shown.status();
        (status["watching"], status["problem"]) = (json!(is_watched), json!(state.problem));
        status
    }

    /// Reads the file again once it has changed and then stayed the same from one look to the next.
    fn reload(&self, watch: &mut Watch) {
        let now = stamp(&watch.path, self.explorer().as_ref().map(|explorer| &*explorer.stored));
        if std::mem::replace(&mut watch.seen, now.clone()) != now
            || std::mem::replace(&mut watch.read, now.clone()) == now
        {
            return;
        }
        if let Err(error) =
            watch.options.open_unmapped(&watch.path).and_then(|model| self.show(model.inner, &watch.overlay))
        {
            lock(&self.state).problem = Some(error.to_string());
        }
    }

    fn show(&self, stored: Arc<Model>, overlay: &OverlayOptions) -> Result<()> {
        let explorer = Explorer::new(stored, overlay.open()?)?;
        let mut state = lock(&self.state);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        let shown = Shown { explorer: Some(explorer.into()), revision: now.max(state.shown.revision + 1) };
        *state = State { shown, problem: None };
        Ok(())
    }
}
