//! The environment variables of Hugging Face's libraries.

use std::{
    env, fs,
    path::{Path, PathBuf},
    time::Duration,
};

use super::url::Url;
use crate::{Error, Result};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";

const DEFAULT_TIMEOUT_SECONDS: u32 = 20;

pub fn endpoint() -> Result<Url> {
    let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.to_owned());
    Url::parse(&endpoint).ok_or_else(|| {
        Error::new("HF_ENDPOINT is not an address").with_hint(format!("write it like {DEFAULT_ENDPOINT}, or unset it"))
    })
}

pub fn token() -> Option<String> {
    let saved = || fs::read_to_string(path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?).ok();
    let token = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")).or_else(saved)?;
    let token: String = token.chars().filter(char::is_ascii_graphic).collect();
    (!token.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")).then_some(token)
}

pub fn cache() -> Option<PathBuf> {
    path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE")).or_else(|| Some(home()?.join("hub")))
}

pub fn is_offline() -> bool {
    is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE")
}

/// How long a server may be silent.
pub fn timeout() -> Duration {
    let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.trim().parse().ok());
    Duration::from_secs(seconds.filter(|&seconds| seconds > 0).unwrap_or(DEFAULT_TIMEOUT_SECONDS).into())
}

fn home() -> Option<PathBuf> {
    let caches = || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    path("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "yes", "true"].iter().any(|on| value.eq_ignore_ascii_case(on)))
}

fn path(name: &str) -> Option<PathBuf> {
    let path = env::var_os(name).filter(|path| !path.is_empty())?;
    match Path::new(&path).strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path.into()),
    }
}
