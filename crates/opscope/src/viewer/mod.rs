//! The interactive viewer, as a web server in front of the engine.

mod server;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use self::server::{Document, Server};
use crate::{Error, Model, OpenOptions, OverlayOptions, Result};

/// Settings for starting a [`Viewer`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ViewerOptions {
    host: Option<String>,
    port: Option<u16>,
    allowed_hosts: Vec<String>,
    watch: bool,
    overlay: OverlayOptions,
}

impl ViewerOptions {
    /// Listens on this machine alone, on port 7470 or, if that is busy, on a free one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Listens on this address. Whoever can reach it can read the model.
    pub fn host(self, host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Listens on this port and no other; 0 picks a free one.
    pub fn port(self, port: u16) -> Self {
        Self { port: Some(port), ..self }
    }

    /// Also answers requests for this host name, such as that of a proxy.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.allowed_hosts.push(name.into());
        self
    }

    /// Reloads the file of [`serve_file`](Self::serve_file) whenever it changes.
    pub fn watch(self, watch: bool) -> Self {
        Self { watch, ..self }
    }

    /// Lays measurements over the model that is shown first.
    pub fn overlay(self, overlay: OverlayOptions) -> Self {
        Self { overlay, ..self }
    }

    /// Shows a model.
    pub fn serve(&self, model: impl Into<Arc<Model>>) -> Result<Viewer> {
        self.start(Document::of_model(model.into().inner.clone(), &self.overlay)?)
    }

    /// Opens a file and shows it.
    pub fn serve_file(&self, path: impl AsRef<Path>, options: &OpenOptions) -> Result<Viewer> {
        self.start(Document::of_file(PathBuf::from(path.as_ref()), options, &self.overlay, self.watch)?)
    }

    /// Shows a page that asks for a file.
    pub fn serve_empty(&self) -> Result<Viewer> {
        self.start(Document::default())
    }

    fn start(&self, document: Document) -> Result<Viewer> {
        let document = Arc::new(document);
        let warnings = document.explorer().map(|explorer| explorer.warnings.clone()).unwrap_or_default();
        Ok(Viewer { server: Server::start(self, document.clone())?, document, warnings })
    }
}

/// A web server that shows a model. It runs in the background until it is dropped.
pub struct Viewer {
    server: Server,
    document: Arc<Document>,
    warnings: Vec<String>,
}

impl Viewer {
    /// The address to open in a browser.
    pub fn url(&self) -> String {
        let mut address: SocketAddr = self.server.address;
        if address.ip().is_unspecified() {
            address.set_ip(match address {
                SocketAddr::V4(_) => std::net::Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => std::net::Ipv6Addr::LOCALHOST.into(),
            });
        }
        format!("http://{address}/")
    }

    /// Opens the default browser on the viewer. With some browsers this returns only when they close.
    pub fn open_browser(&self) -> Result<()> {
        open_browser(&self.url())
    }

    /// What there is to say about the overlay, such as rows that match no node.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    pub(crate) fn is_public(&self) -> bool {
        !self.server.address.ip().is_loopback()
    }

    pub(crate) fn model(&self) -> Option<Arc<opscope_engine::Model>> {
        self.document.explorer().map(|explorer| explorer.stored.clone())
    }

    /// Calls `announce` once Ctrl-C is sure to be caught, and returns when it is pressed.
    pub(crate) fn run_until_interrupted(self, announce: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        self.server.until_interrupted(|| announce(&self))
    }
}

impl std::fmt::Debug for Viewer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Viewer").field("url", &self.url()).finish_non_exhaustive()
    }
}

pub(crate) fn open_browser(url: &str) -> Result<()> {
    open::that(url).map_err(|_| Error::new(format!("cannot start a browser; open {url} in one")))
}
