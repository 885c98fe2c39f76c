//! The viewer's back end. Its page is in `opscope-render`, and draws a [`catalog`] and [`scenes`]: on request through an
//! [`Explorer`], or all at once in an [`offline`] page.

mod catalog;
mod offline;
mod scenes;
mod shown;
mod weight;
mod wording;

use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;

use self::scenes::{FirstOpenings, Scenes};
pub use self::shown::Shown;
use crate::{Error, ExportOptions, Model, OverlayOptions, ReadOptions, Result};

/// Lengths for symbolic dimensions.
type Dims = Vec<(String, u64)>;

/// A request for a scene, with its answer.
type KeptScene = ((Dims, scenes::Request), Vec<u8>);

/// What the page asks, as JSON such as `{"weight": {"value": 7}}`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Scene {
        #[serde(default)]
        dims: Dims,
        #[serde(default)]
        view: scenes::Request,
    },
    Catalog {
        #[serde(default)]
        dims: Dims,
        /// Whether to look for faults in the weights, however large they are.
        #[serde(default)]
        thorough: bool,
    },
    /// The default picture as SVG.
    Figure {
        #[serde(default)]
        dims: Dims,
    },
    /// A stored value's statistics and first elements.
    Weight { value: usize },
    /// A stored value as a file for NumPy.
    Npy { value: usize },
}

#[derive(Debug)]
pub enum Response {
    Json(Vec<u8>),
    Binary(Vec<u8>),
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
    /// The last picture of every operator. Only one is laid out at a time, and equal requests share it.
    flat: Mutex<Option<KeptScene>>,
}

impl Explorer {
    pub fn new(stored: Arc<Model>, overlay: OverlayOptions) -> Result<Self> {
        let mut warnings = Vec::new();
        let options = stored.with_layers(&ExportOptions { overlay, ..ExportOptions::default() }, &mut warnings)?;
        Ok(Self { warnings, ..Self::drawing(stored, options) })
    }

    /// Shows what changed from one model to another.
    pub fn of_changes(old: &Model, new: &Model) -> Self {
        let (both, options) = old.diff(new, &Default::default()).drawing(&ExportOptions::default());
        Self::drawing(both.into(), options)
    }

    fn drawing(stored: Arc<Model>, options: ExportOptions) -> Self {
        let (warnings, sized, first_openings, flat) = Default::default();
        Self { stored, options, warnings, sized, first_openings, flat }
    }

    pub fn has_overlay(&self) -> bool {
        !self.options.layers.is_empty()
    }

    /// Does the slow part of the first request.
    pub fn prepare(&self) {
        _ = self.answer(&Request::Scene { dims: Dims::new(), view: scenes::Request::default() }, &|| true);
    }

    /// A slow request that has had to wait for its turn is dropped, unless it `is_awaited` still.
    pub fn answer(&self, request: &Request, is_awaited: &dyn Fn() -> bool) -> Result<Response> {
        Ok(match request {
            Request::Scene { dims, view } if view.flat => Response::Binary(self.flat_scene(dims, view, is_awaited)?),
            Request::Scene { dims, view } => Response::Binary(self.scene(dims, view)?),
            Request::Catalog { dims, thorough } => {
                let model = self.at(dims)?;
                Response::Json(catalog::to_json(&model, &Scenes::new(&model, &self.options), *thorough))
            }
            Request::Figure { dims } => Response::Binary(self.at(dims)?.default_figure()?),
            Request::Weight { value } => Response::Json(weight::describe(self.stored.expanded(), *value)?.into()),
            Request::Npy { value } => Response::Binary(weight::npy(self.stored.expanded(), *value)?),
        })
    }

    fn scene(&self, dims: &Dims, view: &scenes::Request) -> Result<Vec<u8>> {
        Scenes::new(&*self.at(dims)?, &self.options).answer(view, &self.first_openings)
    }

    fn flat_scene(&self, dims: &Dims, view: &scenes::Request, is_awaited: &dyn Fn() -> bool) -> Result<Vec<u8>> {
        let (mut flat, key) = (self.flat.lock().unwrap_or_else(PoisonError::into_inner), (dims.clone(), view.clone()));
        if !is_awaited() {
            return Err(Error::new("the request was abandoned"));
        }
        let packet = match flat.take().filter(|known| known.0 == key) {
            Some((_, packet)) => packet,
            None => self.scene(dims, view)?,
        };
        Ok(flat.insert((key, packet)).1.clone())
    }

    /// Groups depend on structure alone, so their ids hold at all sizes.
    fn at(&self, dims: &Dims) -> Result<Arc<Model>> {
        if dims.is_empty() {
            return Ok(self.stored.clone());
        }
        let mut sized = self.sized.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, model)) = sized.as_ref().filter(|(known, _)| known == dims) {
            return Ok(model.clone());
        }
        let mut overrides = self.stored.analysis.overrides.clone();
        for (name, length) in dims {
            let length = i64::try_from(*length).map_err(|_| Error::new(format!("{length} is too long for {name}")))?;
            overrides.dims.push((name.clone(), length));
        }
        let copy = self.stored.resized(&overrides, &ReadOptions::default())?;
        Ok(sized.insert((dims.clone(), Arc::new(copy))).1.clone())
    }
}
