//! What the server answers. No address names a file on disk.

use hyper::{
    Method, Response, StatusCode, Uri,
    body::Bytes,
    header::{CONTENT_TYPE, HeaderValue},
};
use opscope_render::html;
use percent_encoding::percent_decode_str;

use super::document::Document;
use crate::Error;

const JSON: &str = "application/json";
const BINARY: &str = "application/octet-stream";

pub fn answer(
    document: &Document,
    method: &Method,
    uri: &Uri,
    body: Bytes,
    is_awaited: &dyn Fn() -> bool,
) -> Response<Bytes> {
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
        (&Method::POST, path) if let Some(topic) = path.strip_prefix("api/") => {
            let answer = document.shown().answer(topic, &body, is_awaited);
            Ok(answer.map_or_else(|error| refusal(StatusCode::BAD_REQUEST, &Error::new(error.to_string())), forward))
        }
        _ => Ok(not_found()),
    };
    answer.unwrap_or_else(|error| failure(&error))
}

fn forward(answer: opscope_engine::Response) -> Response<Bytes> {
    match answer {
        opscope_engine::Response::Json(body) => reply(JSON, body),
        opscope_engine::Response::Binary(body) => reply(BINARY, body),
    }
}

fn reply(media_type: &'static str, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

/// A file that does not open is an answer like any other. With an error status, browsers would log a fault of the page.
fn failure(error: &Error) -> Response<Bytes> {
    forward(opscope_engine::Response::failure(&error.to_string(), error.hint()))
}

pub fn refusal(status: StatusCode, error: &Error) -> Response<Bytes> {
    let mut response = failure(error);
    *response.status_mut() = status;
    response
}

fn not_found() -> Response<Bytes> {
    refusal(StatusCode::NOT_FOUND, &Error::new("there is nothing at this address"))
}
