//! The viewer's web server. This module moves bytes; `routes` answers.

mod document;
mod guard;
mod routes;

use std::{
    convert::Infallible,
    io::{self, ErrorKind},
    net::{self, SocketAddr},
    sync::Arc,
    time::Duration,
};

use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Request, Response, StatusCode,
    body::{Body, Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use opscope_engine::threads::STACK_BYTES;
use opscope_ir::limits::UPLOAD_BYTES;
use tokio::{net::TcpListener, runtime::Runtime, task::spawn_blocking};

pub use self::document::Document;
use self::{guard::Guard, routes::refusal};
use super::ViewerOptions;
use crate::{Error, Result};

const DEFAULT_HOST: &str = "127.0.0.1";
const DEFAULT_PORT: u16 = 7470;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub struct Server {
    pub address: SocketAddr,
    /// Taken when the server is dropped.
    runtime: Option<Runtime>,
}

impl Server {
    pub fn start(options: &ViewerOptions, document: Arc<Document>) -> Result<Self> {
        let listener = bind(options)?;
        let start = || -> io::Result<Self> {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            let runtime = builder.worker_threads(1).thread_stack_size(STACK_BYTES).enable_all().build()?;
            let address = listener.local_addr()?;
            listener.set_nonblocking(true)?;
            let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
            // The model is analysed while the browser starts.
            let early = document.clone();
            runtime.spawn_blocking(move || early.explorer().map(|explorer| explorer.prepare()));
            runtime.spawn(accept(listener, Arc::new(Guard::new(options, address)), document));
            Ok(Self { address, runtime: Some(runtime) })
        };
        start().map_err(|error| Error::new(format!("cannot start the viewer: {error}")))
    }

    pub fn until_interrupted(&self, announce: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(runtime) = &self.runtime else { return Ok(()) };
        runtime.block_on(async {
            #[cfg(unix)]
            let signals = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt());
            #[cfg(windows)]
            let signals = tokio::signal::windows::ctrl_c();
            let mut signals = signals.map_err(|error| Error::new(format!("cannot listen for Ctrl-C: {error}")))?;
            announce()?;
            signals.recv().await;
            Ok(())
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A layout that is under way is not waited for.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn bind(options: &ViewerOptions) -> Result<net::TcpListener> {
    let host = options.host.as_deref().unwrap_or(DEFAULT_HOST).trim_matches(['[', ']']);
    let port = options.port.unwrap_or(DEFAULT_PORT);
    let listener = match net::TcpListener::bind((host, port)) {
        Err(_) if options.port.is_none() => net::TcpListener::bind((host, 0)),
        listener => listener,
    };
    listener.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            Error::new(format!("port {port} is in use")).with_hint("choose another, or give --port 0 for a free one")
        }
        _ => Error::new(format!("cannot listen on {host}, port {port}: {error}")),
    })
}

async fn accept(listener: TcpListener, guard: Arc<Guard>, document: Arc<Document>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        // Without this, a small answer can wait 40 ms for an acknowledgement.
        _ = stream.set_nodelay(true);
        let (guard, document) = (guard.clone(), document.clone());
        let service = service_fn(move |request| {
            let (guard, document) = (guard.clone(), document.clone());
            async move { Ok::<_, Infallible>(guard::secure(answer(request, &guard, document).await).map(Full::new)) }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn answer(request: Request<Incoming>, guard: &Guard, document: Arc<Document>) -> Response<Bytes> {
    if let Err(error) = guard.admit(request.headers()) {
        return refusal(StatusCode::FORBIDDEN, &error);
    }
    let (head, body) = request.into_parts();
    if body.size_hint().lower() > UPLOAD_BYTES {
        let error = Error::new(format!("the file is larger than {} GiB", UPLOAD_BYTES >> 30));
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, &error.with_hint("open it from the command line"));
    }
    let body = match Limited::new(body, UPLOAD_BYTES.try_into().unwrap_or(usize::MAX)).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) => return refusal(StatusCode::BAD_REQUEST, &Error::new(error.to_string())),
    };
    // This future, and the token with it, is dropped when the page gives the request up.
    let token = Arc::new(());
    let asker = Arc::downgrade(&token);
    let answer = move || routes::answer(&document, &head.method, &head.uri, body, &|| asker.strong_count() > 0);
    let answer = spawn_blocking(answer).await;
    answer.unwrap_or_else(|error| refusal(StatusCode::INTERNAL_SERVER_ERROR, &Error::new(error.to_string())))
}
