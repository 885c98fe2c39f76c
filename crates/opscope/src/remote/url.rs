//! Addresses on the web.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ureq::http::Uri;

/// All but what can mean nothing in an address.
const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What people and servers leave unescaped, although no address may hold it.
const IN_ADDRESS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// An `http://` or `https://` address. It displays without its password and query, which may be secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct Url(Uri);

impl Url {
    pub fn parse(text: &str) -> Option<Self> {
        let uri: Uri = utf8_percent_encode(text.trim(), IN_ADDRESS).to_string().parse().ok()?;
        let has_host = uri.host().is_some_and(|host| !host.is_empty());
        let authority = uri.authority()?.as_str();
        let has_bad_port = uri.port().is_none() && !authority.ends_with(uri.host()?);
        (matches!(uri.scheme_str(), Some("http" | "https")) && has_host && !has_bad_port).then_some(Self(uri))
    }

    pub fn uri(&self) -> &Uri {
        &self.0
    }

    pub fn is_secure(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    pub fn host(&self) -> &str {
        self.0.host().unwrap_or_default()
    }

    /// Whether scheme, host and port are the same.
    pub fn has_origin_of(&self, other: &Self) -> bool {
        let port = |url: &Self| url.0.port_u16().unwrap_or(if url.is_secure() { 443 } else { 80 });
        self.is_secure() == other.is_secure()
            && self.host().eq_ignore_ascii_case(other.host())
            && port(self) == port(other)
    }

    /// The parts of the path, unescaped. A slash at the end adds none.
    pub fn segments(&self) -> Vec<String> {
        self.0.path().split('/').filter(|segment| !segment.is_empty()).map(unescaped).collect()
    }

    /// What follows the last slash, unescaped.
    pub fn file_name(&self) -> String {
        unescaped(self.0.path().rsplit('/').next().unwrap_or_default())
    }

    /// The folder that holds this file.
    pub fn folder(&self) -> Self {
        self.with_path(&self.0.path()[..self.0.path().rfind('/').unwrap_or(0)])
    }

    /// The address below this one, with no query. Nothing in a segment has any meaning, not even a slash.
    pub fn below<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut path = self.0.path().trim_end_matches('/').to_owned();
        segments.into_iter().for_each(|segment| path += &format!("/{}", utf8_percent_encode(segment, IN_SEGMENT)));
        self.with_path(&path)
    }

    /// Where a redirect from here leads.
    pub fn follow(&self, location: &str) -> Option<Self> {
        let (scheme, authority) = (self.0.scheme_str()?, self.0.authority()?);
        let has_scheme = location.split(['/', '?']).next().is_some_and(|first| first.contains(':'));
        Self::parse(&match location.as_bytes() {
            _ if has_scheme => location.to_owned(),
            [b'/', b'/', ..] => format!("{scheme}:{location}"),
            [b'/', ..] => format!("{scheme}://{authority}{location}"),
            [b'?', ..] => format!("{scheme}://{authority}{}{location}", self.0.path()),
            _ => format!("{scheme}://{authority}{}/{location}", self.folder().0.path().trim_end_matches('/')),
        })
    }

    /// A path too long for an address is cut, and then names nothing.
    fn with_path(&self, path: &str) -> Self {
        const LONGEST_PATH: usize = 8000;
        let mut parts = self.0.clone().into_parts();
        parts.path_and_query = format!("/{:.LONGEST_PATH$}", path.trim_start_matches('/')).parse().ok();
        Self(Uri::from_parts(parts).expect("the path is escaped"))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.0.port().map(|port| format!(":{port}")).unwrap_or_default();
        write!(f, "{}://{}{port}{}", self.0.scheme_str().unwrap_or_default(), self.host(), self.0.path())
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub fn unescaped(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}
