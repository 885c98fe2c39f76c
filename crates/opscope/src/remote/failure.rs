//! Why a server gave no bytes.

use std::io;

use opscope_ir::FileError;

use super::{settings, url::Url};
use crate::Error;

#[derive(Clone, Debug)]
pub enum Failure {
    /// No such file, or no such repository.
    Missing(Error),
    /// Some servers say this of any file that they lack.
    Denied(Error),
    /// No connection came about, or it fell silent.
    Unreachable(Error),
    /// It may go well a moment later.
    Interrupted(Error),
    Changed,
    Other(Error),
}

impl Failure {
    pub fn other(message: impl Into<String>) -> Self {
        Self::Other(Error::new(message))
    }

    pub fn of_transport(url: &Url, error: ureq::Error) -> Self {
        let host = url.host();
        let unreachable = |message: String| {
            Self::Unreachable(Error::new(message).with_hint("check the address, the network, and any HTTPS_PROXY"))
        };
        let is_about_tls = |error: &io::Error| error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>());
        let insecure = |cause: &dyn std::fmt::Display| {
            let hint = "to trust a private authority, name its certificate in SSL_CERT_FILE";
            Self::Other(Error::new(format!("there is no secure connection to {host}: {cause}")).with_hint(hint))
        };
        match error {
            ureq::Error::Timeout(_) => Self::Unreachable(
                Error::new(format!("{host} sent nothing for {} s", settings::timeout().as_secs()))
                    .with_hint("try again, or allow more seconds with HF_HUB_DOWNLOAD_TIMEOUT"),
            ),
            ureq::Error::Rustls(error) => insecure(&error),
            ureq::Error::Io(error) if is_about_tls(&error) => insecure(&error),
            ureq::Error::Io(error) => match error.kind() {
                io::ErrorKind::UnexpectedEof
                | io::ErrorKind::ConnectionReset
                | io::ErrorKind::ConnectionAborted
                | io::ErrorKind::BrokenPipe => Self::cut_off(url),
                _ => unreachable(format!("cannot reach {host}: {error}")),
            },
            ureq::Error::HostNotFound | ureq::Error::ConnectionFailed | ureq::Error::ConnectProxyFailed(_) => {
                unreachable(format!("cannot reach {host}: {error}"))
            }
            _ => Self::other(format!("the request to {host} failed: {error}")),
        }
    }

    pub fn cut_off(url: &Url) -> Self {
        Self::Interrupted(Error::new(format!("{} broke off the connection", url.host())).with_hint("try again"))
    }

    pub fn is_about_one_file(&self) -> bool {
        matches!(self, Self::Missing(_) | Self::Denied(_))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        use Failure::*;
        match failure {
            Missing(error) | Denied(error) | Unreachable(error) | Interrupted(error) | Other(error) => error,
            Changed => Self::new("a file changed on the server while it was read").with_hint("try again"),
        }
    }
}

impl From<Failure> for FileError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Missing(_) => Self::Missing,
            Failure::Changed => Self::Changed,
            _ => Self::Unreadable(Error::from(failure).to_string()),
        }
    }
}
