//! What the server answers. No address names a file on disk.

use hyper::{
    Method, Response, StatusCode, Uri,
    body::Bytes,
    header::{CONTENT_TYPE, HeaderValue},
};
use opscope_render::html;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::document::Document;
use crate::{Error, Result};

const JSON: &str = "application/json";
const BINARY: &str = "application/octet-stream";

pub fn answer(document: &Document, method: &Method, uri: &Uri, body: Bytes) -> Response<Bytes> {
    let status = || reply(JSON, document.status().to_string());
    let answer = match (method, uri.path().trim_start_matches('/')) {
        (&Method::GET | &Method::HEAD, "") => Ok(reply(
            "text/html; charset=utf-8",
            html::served_page(&document.status(), &opscope_formats::format_list("or")),
        )),
        (&Method::GET, "api/status") => Ok(status()),
        (&Method::GET | &Method::HEAD, name) => {
            Ok(html::file(name).map_or_else(not_found, |file| reply(file.0, file.1)))
        }
        (&Method::POST, "api/open") => {
            let name = percent_decode_str(uri.query().unwrap_or_default()).decode_utf8_lossy();
            document.upload(&name, body.into()).map(|()| status())
        }
        (&Method::POST, path) if let Some(topic) = path.strip_prefix("api/") => about_model(document, topic, &body),
        _ => Ok(not_found()),
    };
    answer.unwrap_or_else(|error| failure(&error))
}

/// Forwards to the engine. The address names the kind of request, and the body has the rest.
fn about_model(document: &Document, topic: &str, body: &[u8]) -> Result<Response<Bytes>> {
    let parsed = serde_json::from_slice::<Value>(body).and_then(|body| {
        let revision = body["revision"].as_u64().unwrap_or(0);
        Ok((revision, serde_json::from_value(json!({ topic: body }))?))
    });
    let (revision, request) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return Ok(refusal(StatusCode::BAD_REQUEST, &Error::new(error.to_string()))),
    };
    let Some(explorer) = document.explorer_at(revision) else {
        return Ok(reply(JSON, json!({ "error": "the model was replaced", "stale": true }).to_string()));
    };
    Ok(match explorer.answer(&request)? {
        opscope_engine::Response::Json(body) => reply(JSON, body),
        opscope_engine::Response::Binary(body) => reply(BINARY, body),
    })
}

fn reply(media_type: &'static str, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

/// A file that does not open is an answer like any other. With an error status, browsers would log a fault of the page.
fn failure(error: &Error) -> Response<Bytes> {
    reply(JSON, json!({ "error": error.to_string(), "hint": error.hint() }).to_string())
}

pub fn refusal(status: StatusCode, error: &Error) -> Response<Bytes> {
    let mut response = failure(error);
    *response.status_mut() = status;
    response
}

fn not_found() -> Response<Bytes> {
    refusal(StatusCode::NOT_FOUND, &Error::new("there is nothing at this address"))
}
