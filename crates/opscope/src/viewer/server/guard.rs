//! Keeps other web sites away from the model.

use std::net::{IpAddr, SocketAddr};

use hyper::{
    HeaderMap, Response,
    header::{self, HeaderName, HeaderValue},
    http::uri::Authority,
};
use opscope_render::html;

use crate::{Error, Result, ViewerOptions};

pub struct Guard {
    /// The host names that were asked for.
    names: Vec<String>,
    is_public: bool,
}

impl Guard {
    pub fn new(options: &ViewerOptions, address: SocketAddr) -> Self {
        let allowed = options.allowed_hosts.iter().filter_map(|name| host_of(name));
        let own = options.host.as_deref().and_then(host_of);
        let own = own.filter(|name| name != "localhost" && name.parse::<IpAddr>().is_err());
        Self { names: allowed.chain(own).collect(), is_public: !address.ip().is_loopback() }
    }

    /// A site can point its own name at this machine, which `Host` shows, or send a request here, which `Origin` does.
    pub fn admit(&self, headers: &HeaderMap) -> Result<()> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if !host_of(host).is_some_and(|host| self.is_ours(&host)) {
            return Err(Error::new(format!("requests for the host {host:?} are refused"))
                .with_hint("behind a proxy, start the viewer with --allow-host NAME"));
        }
        let Some(origin) = text(header::ORIGIN) else { return Ok(()) };
        let authority = origin.split_once("://").map_or("", |(_, authority)| authority);
        if authority.eq_ignore_ascii_case(host) || host_of(authority).is_some_and(|name| self.names.contains(&name)) {
            return Ok(());
        }
        Err(Error::new(format!("requests from {origin:?} are refused"))
            .with_hint("behind a proxy, start the viewer with --allow-host NAME"))
    }

    /// Any port will do, since tunnels change it.
    fn is_ours(&self, host: &str) -> bool {
        host == "localhost"
            || self.names.iter().any(|name| name == host)
            || host.parse::<IpAddr>().is_ok_and(|address| self.is_public || address.is_loopback())
    }
}

fn host_of(authority: &str) -> Option<String> {
    Some(authority.parse::<Authority>().ok()?.host().trim_matches(['[', ']']).to_ascii_lowercase())
}

/// Adds the headers that every response has.
pub fn secure<T>(mut response: Response<T>) -> Response<T> {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, html::POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
