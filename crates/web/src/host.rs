//! The way to the worker. Only bytes cross it.

#![expect(unsafe_code)]

use std::ops::Range;

use opscope_engine::{FileError, Response};
use serde::{Serialize, de::DeserializeOwned};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// Gives the length of the reply that the host then holds. For a failure that is its complement.
    fn call(json: *const u8, length: usize) -> isize;
    /// Copies what the host holds.
    fn take(room: *mut u8);
    fn answer(body: *const u8, length: usize, is_json: bool);
}

/// Folders go by their place in the worker's list.
#[derive(Serialize)]
#[serde(tag = "call", rename_all = "lowercase")]
pub enum Call<'a> {
    Size {
        folder: usize,
        name: &'a str,
    },
    /// All paths below it.
    List {
        folder: usize,
    },
    /// The start of a range, or all of it.
    Read {
        folder: usize,
        name: &'a str,
        range: Range<u64>,
    },
    /// Announces ranges that are about to be read.
    Expect {
        folder: usize,
        name: &'a str,
        ranges: Vec<Range<u64>>,
    },
    /// Fails if the host has something to fetch, after which it will ask again.
    Proceed,
    Phase {
        name: &'a str,
    },
    Panic {
        message: &'a str,
    },
}

/// Appends the reply to `out`. A failure without words means that the file is missing.
pub fn ask_into(question: &Call<'_>, out: &mut Vec<u8>) -> Result<(), FileError> {
    let json = serde_json::to_vec(question).expect("a call has only string keys");
    // SAFETY: the host reads just these bytes.
    match unsafe { call(json.as_ptr(), json.len()) } {
        length @ 0.. => {
            take_into(length as usize, out);
            Ok(())
        }
        -1 => Err(FileError::Missing),
        failure => Err(FileError::Unreadable(take_text(!failure as usize))),
    }
}

pub fn ask<T: DeserializeOwned>(question: &Call<'_>) -> Result<T, FileError> {
    let mut json = Vec::new();
    ask_into(question, &mut json)?;
    serde_json::from_slice(&json).map_err(|error| FileError::Unreadable(error.to_string()))
}

pub fn tell(news: &Call<'_>) {
    _ = ask_into(news, &mut Vec::new());
}

pub fn is_waiting() -> bool {
    ask_into(&Call::Proceed, &mut Vec::new()).is_err()
}

pub fn take_text(length: usize) -> String {
    let mut bytes = Vec::new();
    take_into(length, &mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

fn take_into(length: usize, out: &mut Vec<u8>) {
    out.reserve(length);
    // SAFETY: the host writes as many bytes as it has said that it holds, and there is room for them.
    unsafe {
        take(out.spare_capacity_mut().as_mut_ptr().cast());
        out.set_len(out.len() + length);
    }
}

pub fn respond(response: &Response) {
    let (Response::Json(body) | Response::Binary(body)) = response;
    // SAFETY: the host copies just these bytes.
    unsafe { answer(body.as_ptr(), body.len(), matches!(response, Response::Json(_))) }
}
