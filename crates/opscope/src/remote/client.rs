//! Requests: their redirects, their retries, and who gets the token.

use std::{fmt, ops::Range, sync::Arc, thread, time::Duration};

use opscope_ir::limits;
use ureq::{
    Agent, Body,
    http::{self, Method, StatusCode, header},
    tls::{RootCerts, TlsConfig},
};

use super::{failure::Failure, settings, url::Url};
use crate::{Error, interrupt, progress};

/// How many requests may be under way at once.
pub const CONNECTIONS: usize = 16;

/// The wait before each further attempt, unless the server names one.
pub const PAUSES: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2)];

/// A server that asks for more patience gets an error instead.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Client {
    agent: Agent,
    hub: Url,
    token: Option<String>,
}

/// The headers of a success, and its body, which is yet to be read.
pub struct Reply {
    /// Where the redirects led.
    pub url: Url,
    pub response: http::Response<Body>,
}

impl Client {
    pub fn new(hub: Url) -> Self {
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, but aws-lc takes far longer to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls =
            TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
        let timeout = Some(settings::timeout());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("opscope/", env!("CARGO_PKG_VERSION")))
            .accept_encoding("identity")
            .http_status_as_error(false)
            // ureq would keep the token for another port of the same host.
            .max_redirects(0)
            .max_idle_connections(2 * CONNECTIONS)
            .max_idle_connections_per_host(CONNECTIONS)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_recv_response(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout);
        Self { agent: config.build().into(), hub, token: settings::token() }
    }

    /// A server may ignore `range`, and send everything.
    pub fn get(&self, url: &Url, range: Option<&Range<u64>>) -> Result<Reply, Failure> {
        let reply = self.follow(&Method::GET, url, range, |_| true)?;
        let is_past_the_end = range.is_some() && reply.response.status() == StatusCode::RANGE_NOT_SATISFIABLE;
        if reply.response.status().is_success() || is_past_the_end { Ok(reply) } else { Err(self.refusal(&reply)) }
    }

    /// What the hub itself says of a file, whether it has it, lacks it or keeps it elsewhere.
    pub fn head_at_hub(&self, url: &Url) -> Result<Reply, Failure> {
        self.follow(&Method::HEAD, url, None, |next| next.has_origin_of(&self.hub))
    }

    fn follow(
        &self,
        method: &Method,
        url: &Url,
        range: Option<&Range<u64>>,
        may_go_to: impl Fn(&Url) -> bool,
    ) -> Result<Reply, Failure> {
        let mut url = url.clone();
        for _ in 0..=limits::REDIRECTS {
            let reply = self.insist(method, &url, range)?;
            let Some(location) = reply.header("location").filter(|_| reply.response.status().is_redirection()) else {
                return Ok(reply);
            };
            let redirects = |how: &str| Failure::other(format!("{} redirects {how}", url.host()));
            let next = url.follow(location).ok_or_else(|| redirects("to something that is no web address"))?;
            if !may_go_to(&next) {
                return Ok(reply);
            }
            if url.is_secure() && !next.is_secure() {
                return Err(redirects("from https to http, which is not followed"));
            }
            reply.discard();
            url = next;
        }
        Err(Failure::other(format!("{} redirects more than {} times", url.host(), limits::REDIRECTS)))
    }

    /// Asks again while the server is busy or hangs up.
    fn insist(&self, method: &Method, url: &Url, range: Option<&Range<u64>>) -> Result<Reply, Failure> {
        for pause in PAUSES {
            let pause = match self.send(method, url, range) {
                Ok(busy) if matches!(busy.response.status().as_u16(), 429 | 500 | 502..=504) => {
                    match busy.retry_after().unwrap_or(pause) {
                        pause if pause > LONGEST_PAUSE => return Ok(busy),
                        pause => pause,
                    }
                }
                Err(Failure::Interrupted(_)) => pause,
                outcome => return outcome,
            };
            thread::sleep(pause);
        }
        self.send(method, url, range)
    }

    fn send(&self, method: &Method, url: &Url, range: Option<&Range<u64>>) -> Result<Reply, Failure> {
        interrupt::check();
        let mut request = http::Request::builder().method(method).uri(url.uri());
        if let Some(range) = range {
            request = request.header(header::RANGE, format!("bytes={}-{}", range.start, range.end - 1));
        }
        if let Some(token) = self.token.as_ref().filter(|_| url.has_origin_of(&self.hub)) {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        progress::count_request();
        let response = request.body(()).map_err(ureq::Error::from).and_then(|request| self.agent.run(request));
        Ok(Reply { url: url.clone(), response: response.map_err(|error| Failure::of_transport(url, error))? })
    }

    fn refusal(&self, reply: &Reply) -> Failure {
        let (status, is_hub) = (reply.response.status(), reply.url.has_origin_of(&self.hub));
        let answer = Error::new(format!("{} answers {status}", reply.url.host()));
        let saying = |what: &str| Error::new(format!("{what} ({answer})"));
        let token = match self.token {
            Some(_) => "check that your token is valid and gives access to it",
            None => "set HF_TOKEN, or log in with `hf auth login`",
        };
        match (status.as_u16(), reply.header("x-error-code").filter(|_| is_hub)) {
            (_, Some("GatedRepo")) => Failure::Denied(
                saying("the repository is gated").with_hint(format!("accept its terms on its page, and {token}")),
            ),
            (_, Some("RevisionNotFound")) => Failure::Denied(saying("the repository has no such revision")),
            (401 | 403, _) | (_, Some("RepoNotFound")) if is_hub => Failure::Denied(
                saying("the repository does not exist, or is private")
                    .with_hint(format!("check its name; if it is private, {token}")),
            ),
            (401 | 403, _) => Failure::Denied(
                saying("access is denied").with_hint("use a signed address, or download the file and open that"),
            ),
            (404 | 410, _) => Failure::Missing(saying("nothing is there").with_hint("check the address")),
            (429, _) => {
                let when = reply.retry_after().map_or("later".to_owned(), |pause| format!("in {} s", pause.as_secs()));
                let more = if is_hub && self.token.is_none() { "; the hub allows more with HF_TOKEN set" } else { "" };
                Failure::Other(answer.with_hint(format!("try again {when}{more}")))
            }
            (500.., _) => Failure::Other(answer.with_hint("try again later")),
            _ => Failure::Other(answer),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("hub", &self.hub).finish_non_exhaustive()
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    fn retry_after(&self) -> Option<Duration> {
        self.header("retry-after")?.trim().parse().ok().map(Duration::from_secs)
    }

    /// Reads a short body to its end, without which the connection could not serve again.
    fn discard(mut self) {
        _ = self.response.body_mut().with_config().limit(16 << 10).read_to_vec();
    }
}
